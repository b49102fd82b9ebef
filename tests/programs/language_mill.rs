//! Spends its CPU time in one function, and keeps memory in another.

#[inline(never)]
fn grind(rounds: u64) -> u64 {
    (0..rounds).fold(1, |sum, i| sum * 31 % 1009 + i)
}

#[inline(never)]
fn fill_sacks() -> Vec<Vec<u8>> {
    vec![vec![1; 1 << 16]; 512]
}

fn main() {
    let sacks = fill_sacks();
    println!("{} {}", grind(sacks.len() as u64 * 150_000), sacks[0][0]);
}
