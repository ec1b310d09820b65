// Functions in Rust's own convention and in C's. test_conventions.py has their values.
use std::ptr::read_volatile;

pub struct Big {
    words: [u64; 4],
}

#[inline(never)]
fn take_scalars(a: i32, b: f64, c: i32) -> i32 {
    hide(b);
    hide(a) + hide(c)
}

#[inline(never)]
fn take_big(big: Big, a: u64) -> u64 {
    hide(a) + big.words[hide(3)]
}

#[no_mangle]
#[inline(never)]
pub fn take_unmangled(a: u64, big: Big, b: u64) -> u64 {
    hide(a) + big.words[hide(3)] + hide(b)
}

#[no_mangle]
#[inline(never)]
pub extern "C" fn take_as_c(a: u64, b: u64) -> u64 {
    hide(a) + hide(b)
}

fn hide<T: Copy>(value: T) -> T {
    unsafe { read_volatile(&value) }
}

fn main() {
    let big = || Big { words: [hide(1); 4] };
    hide(take_scalars(hide(11), hide(2.5), hide(13)));
    hide(take_big(big(), hide(21)));
    hide(take_unmangled(hide(31), big(), hide(32)));
    hide(take_as_c(hide(41), hide(42)));
}
