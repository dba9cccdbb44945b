use perftally_region::region;

fn main() {
    let mut numbers: Vec<u64> = {
        let _r = region("fill");
        (0..1_000_000).map(|n| n * 2_654_435_761 % 1_000_003).collect()
    };
    let _r = region("sort");
    numbers.sort_unstable();
    println!("median {}", numbers[numbers.len() / 2]);
}
