//! What the host's processor is.

pub(crate) fn threads_in_words() -> String {
    match rayon::current_num_threads() {
        1 => "1 thread".into(),
        threads => format!("{threads} threads"),
    }
}

pub(crate) fn processor_name() -> String {
    let description = std::fs::File::open("/proc/cpuinfo").map(std::io::BufReader::new);
    let lines = description.into_iter().flat_map(|file| std::io::BufRead::lines(file).map_while(Result::ok).take(40));
    let mut names =
        lines.filter_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim().to_owned()));
    names.next().unwrap_or_else(|| std::env::consts::ARCH.into())
}

/// A set of vector instructions. The flags name it in full, so a cached kernel runs on every host that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vectors {
    /// Its usual name.
    pub name: &'static str,
    pub(crate) bytes: usize,
    pub(crate) flags: &'static [&'static str],
}

impl Vectors {
    /// The sets that this host has, the widest first. There is always one.
    pub fn available() -> Vec<Self> {
        let mut sets = Vec::new();
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            if is_x86_feature_detected!("avx512dq")
                && is_x86_feature_detected!("avx512vl")
                && is_x86_feature_detected!("avx512bw")
            {
                sets.push(Self {
                    name: "AVX-512",
                    bytes: 64,
                    flags: &["-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mfma"],
                });
            }
            sets.push(Self { name: "AVX2", bytes: 32, flags: &["-mavx2", "-mfma"] });
        }
        sets.push(Self {
            name: if cfg!(target_arch = "aarch64") { "NEON" } else { "128-bit vectors" },
            bytes: 16,
            flags: &[],
        });
        sets
    }
}
