// Loops as Rust programs have them, bounds checks and all.
#[unsafe(no_mangle)]
pub fn add_one(y: &mut [i32], x: &[i32], n: usize) { for i in 0..n { y[i] = x[i].wrapping_add(1) } }
#[unsafe(no_mangle)]
pub fn blend(out: &mut [u8], a: &[u8], b: &[u8]) { for i in 0..out.len() { out[i] = ((a[i] as u16 + b[i] as u16) / 2) as u8 } }
#[unsafe(no_mangle)]
pub fn dot(a: &[i32], b: &[i32], n: usize) -> i32 { let mut s = 0i32; for i in 0..n { s = s.wrapping_add(a[i].wrapping_mul(b[i])) } s }
#[unsafe(no_mangle)]
pub fn smooth(out: &mut [f32], x: &[f32], n: usize) { for i in 1..n { out[i] = (x[i - 1] + x[i] + x[i + 1]) / 3.0 } }
#[unsafe(no_mangle)]
pub fn row_scale(m: &mut [f32], row: usize, width: usize, by: f32) { for c in 0..width { m[row * width + c] *= by } }
#[unsafe(no_mangle)]
pub fn left_channel(out: &mut [i16], stereo: &[i16]) { for i in 0..out.len() { out[i] = stereo[2 * i] } }
#[unsafe(no_mangle)]
pub fn axpy(y: &mut [f64], x: &[f64], a: f64) { y.iter_mut().zip(x).for_each(|(y, x)| *y += a * x) }
#[unsafe(no_mangle)]
pub fn invert(pixels: &mut [u8]) { for p in pixels.chunks_exact_mut(4) { p[0] = !p[0]; p[1] = !p[1]; p[2] = !p[2] } }
#[unsafe(no_mangle)]
pub fn spaces(text: &[u8]) -> usize { text.iter().filter(|&&c| c == b' ').count() }
#[unsafe(no_mangle)]
pub fn find(table: &[u32; 200], key: u32) -> Option<usize> { table.iter().position(|&it| it == key) }
#[unsafe(no_mangle)]
pub fn greatest(a: &[f32]) -> f32 { a.iter().fold(f32::MIN, |m, &x| m.max(x)) }
#[unsafe(no_mangle)]
pub fn backwards(out: &mut [u32], x: &[u32], n: usize) { for i in 0..n { out[i] = x[n - 1 - i] } }
#[unsafe(no_mangle)]
pub fn up_to(a: &mut [u32], n: usize) { for i in 0..=n { a[i] ^= 5 } }
