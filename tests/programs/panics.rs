struct Guard;

impl Drop for Guard {
    #[inline(never)]
    fn drop(&mut self) {
        println!("dropped");
    }
}

#[inline(never)]
fn inner(count: usize) {
    if count > 0 {
        panic!("planted");
    }
}

#[inline(never)]
fn outer(count: usize) {
    let _guard = Guard;
    inner(count);
}

#[inline(never)]
fn after() {
    println!("after");
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for _ in 0..3 {
        println!("{}", std::panic::catch_unwind(|| outer(std::env::args().count())).is_err());
        after();
    }
    eprintln!("expect panics::main/panics::outer/panics::inner 3");
    eprintln!("expect panics::main/panics::after 3");
}
