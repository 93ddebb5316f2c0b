//! Panics that cannot reach their C caller.

#[no_mangle]
pub extern "C" fn formatted(index: usize) -> u8 {
    let bytes = vec![1u8, 2, 3];
    bytes[index]
}

#[no_mangle]
pub extern "C" fn constant(_: usize) {
    panic!("the unit is missing");
}

#[no_mangle]
pub extern "C" fn allocate(shift: usize) -> usize {
    std::hint::black_box(vec![1u8; 1 << shift]).len()
}
