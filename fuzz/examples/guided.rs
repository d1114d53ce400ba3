//! The target that FUZZ_TARGET names, under libFuzzer, with its seeds put into FUZZ_CORPUS. `scripts/fuzz` runs it.
#![no_main]

use std::{env, fs, path::Path, process};

use anteroom_fuzz::{Target, targets};

macro_rules! choose {
    ($($name:ident)*) => {
        match env::var("FUZZ_TARGET").unwrap_or_default().as_str() {
            $(stringify!($name) => anteroom_fuzz::$name(),)*
            other => {
                println!("{}", [$(stringify!($name)),*].join(" "));
                process::exit(i32::from(!other.is_empty()))
            }
        }
    };
}

thread_local! {
    static TARGET: Target = targets!(choose);
}

libfuzzer_sys::fuzz_target!(init: TARGET.with(sow), |input: &[u8]| {
    TARGET.with(|target| (target.run)(input));
});

fn sow(target: &Target) {
    let Some(corpus) = env::var_os("FUZZ_CORPUS") else { return };
    for (number, seed) in target.seeds.iter().enumerate() {
        fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).unwrap();
    }
}
