// The first instruction of `opaque` belongs to a function of the standard library.
#[inline(never)]
fn opaque(value: usize) -> usize { // HEADING
    std::hint::black_box(value) ^ 5
}

fn main() {
    for value in 0..std::hint::black_box(8) {
        std::hint::black_box(opaque(value));
    }
}
