trait Show {
    fn show(&self) -> usize;
}

struct Holder<T>(T);

impl<T> Holder<T> {
    #[inline(never)]
    fn size(&self) -> usize {
        std::mem::size_of::<T>()
    }
}

impl<T> Show for Holder<T> {
    #[inline(never)]
    fn show(&self) -> usize {
        self.size()
    }
}

mod elsewhere {
    impl super::Show for u8 {
        #[inline(never)]
        fn show(&self) -> usize {
            1
        }
    }
}

#[inline(never)]
fn pick<T: Show>(item: T) -> usize {
    (|| item.show())()
}

fn main() {
    assert_eq!(pick(Holder(1u8)) + pick(Holder(2u64)) + pick(3u8), 10);
}
