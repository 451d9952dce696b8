// Threads, channels and panics that are caught.
use std::collections::BTreeMap;
use std::{panic, path::Path, sync::mpsc, thread};

#[inline(never)]
fn check(number: u64) -> u64 {
    assert!(number % 10 != 0);
    number * number
}

#[inline(never)]
fn tally(seed: u64) -> usize {
    let mut seen = BTreeMap::new();
    for number in 0..100 {
        let square = panic::catch_unwind(|| check(number)).unwrap_or(seed);
        seen.insert(square % 97, format!("{square}"));
    }
    seen.values().map(String::len).sum()
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    loop {
        let (sender, receiver) = mpsc::channel();
        for seed in 0..4 {
            let sender = sender.clone();
            thread::spawn(move || sender.send(tally(seed)));
        }
        drop(sender);
        println!("{}", receiver.iter().sum::<usize>());
        if !Path::new("repeat").exists() {
            break;
        }
    }
}
