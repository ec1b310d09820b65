// Threads, and panics that unwind through destructors. Each panic prints a backtrace.
use std::collections::BTreeMap;

#[inline(never)]
fn fail(depth: usize) -> usize {
    let owned = vec![depth; 4];
    if depth == 0 {
        panic!("bottom");
    }
    fail(depth - 1) + owned.len()
}

fn main() {
    let count = |k: u64| (0..30000).map(|n| (n * k % 10007, n.to_string())).collect::<BTreeMap<_, _>>().len();
    let threads: Vec<_> = (1..4).map(|k| std::thread::spawn(move || count(k))).collect();
    for thread in threads {
        println!("{} {}", thread.join().unwrap(), std::panic::catch_unwind(|| fail(5)).is_err());
    }
}
