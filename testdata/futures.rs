// Five futures of fetch are each polled three times, and call work twice.
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

static mut SINK: u64 = 0;

#[inline(never)]
fn work(rounds: u64) {
    for i in 0..rounds {
        unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), i) }
    }
}

struct Pause(bool);

impl Future for Pause {
    type Output = ();
    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) { Poll::Ready(()) } else { Poll::Pending }
    }
}

#[inline(never)]
async fn fetch(rounds: u64) {
    work(rounds);
    Pause(false).await;
    Pause(false).await;
    work(rounds);
}

#[inline(never)]
fn boxed(rounds: u64) -> Pin<Box<dyn Future<Output = ()>>> {
    Box::pin(async move { unsafe { SINK += rounds } })
}

#[inline(never)]
fn with_closure(rounds: u64) -> Box<dyn Fn()> {
    Box::new(move || unsafe { SINK += rounds })
}

struct Idle;

impl Wake for Idle {
    fn wake(self: Arc<Self>) {}
}

#[inline(never)]
fn finish(mut future: Pin<Box<dyn Future<Output = ()>>>) {
    let waker = Waker::from(Arc::new(Idle));
    while future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {}
}

// Catches a panic, and returns as usual.
#[inline(always)]
fn survive() {
    assert!(std::panic::catch_unwind(|| assert!(std::env::args().count() > 9)).is_err());
    work(1);
}

fn main() {
    let rounds = 1000 * std::env::args().count() as u64;
    if rounds > 1000 {
        std::panic::set_hook(Box::new(|_| ()));
        survive();
        return work(2);
    }
    for _ in 0..5 {
        finish(Box::pin(fetch(rounds)));
        finish(boxed(rounds));
        let closure = with_closure(rounds);
        closure();
        closure();
    }
}
