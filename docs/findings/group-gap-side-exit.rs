// RUN: vplanck audit -- rustc -O --crate-type lib %s
// This is safe code, but its vector loop reads one item past the slice before it panics.
#[inline(never)]
pub fn evens(out: &mut [u32], from: &[u32]) {
    for i in 0..out.len() {
        out[i] = from[2 * i];
    }
}
