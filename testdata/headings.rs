// The first instruction of `opaque` belongs to a function of the standard library.
use std::ptr::read_volatile;

#[inline(never)]
fn opaque(value: &usize) -> usize { // HEADING
    (unsafe { read_volatile(value) }) ^ 5
}

fn main() {
    let count = unsafe { read_volatile(&8) };
    let sum: usize = (0..count).map(|value| opaque(&value)).sum();
    std::process::exit((sum != 28) as i32);
}
