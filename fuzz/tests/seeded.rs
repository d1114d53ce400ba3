//! A short run of each target, the same every time: its seeds, and small changes to them.

use anteroom_fuzz::{Target, targets};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestRunner},
};

const CASES: u32 = 400;
/// Bytes that mean something to one of the parsers.
const SIGNS: &[u8] = b"\0\n\r\x1e\x80\xff \"%+,-./019:;=@\\";

fn run(target: &Target) {
    for seed in &target.seeds {
        assert!((target.run)(seed), "a seed is refused: {}", String::from_utf8_lossy(seed));
    }
    let splice = (any::<Index>(), 0..4_usize, vec(prop_oneof![any::<u8>(), select(SIGNS)], 0..3));
    let inputs = (select(target.seeds.clone()), vec(splice, 1..4)).prop_map(|(mut input, splices)| {
        for (at, removed, added) in splices {
            let at = at.index(input.len() + 1);
            input.splice(at..input.len().min(at + removed), added);
        }
        input
    });
    let config =
        Config { cases: CASES, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        (target.run)(&input);
        Ok(())
    });
    outcome.unwrap();
}

macro_rules! tests {
    ($($name:ident)*) => {
        $(#[test] fn $name() { run(&anteroom_fuzz::$name()) })*
    };
}
targets!(tests);
