//! Every config and every `sim` command in the manual works.
//!
//! A `toml` block with a `model` is a whole config, and is saved under the name in a first line such as `# case.toml`.
//! The `sim` lines of a page's `sh` blocks run in order, in one folder, with each run cut to a single step.

use std::fs;
use std::path::PathBuf;

use crate::support::{Result, Sandbox, checkout};

const MODELS: [&str; 5] = ["equations", "phasefield", "euler", "shallow_water", "fmm"];
/// Mistakes that a part of a config cannot blame on the parts that are left out.
const OWN_MISTAKES: [&str; 5] = ["not valid TOML", "unknown key", "wrong table", "must be", "exclude each other"];
/// Commands with these words measure speed or need a GPU, so only their options and configs are checked.
const NOT_RUN: [&str; 5] = ["bench", "blocks", "--tune", "cuda", "opencl"];
/// Nor is a scenario run whose fields take more than this.
const MOST_BYTES: u64 = 200 << 20;

struct Page {
    path: PathBuf,
    /// Each fenced block's language and text.
    blocks: Vec<(String, String)>,
}

fn pages() -> Result<Vec<Page>> {
    let mut paths = vec![checkout("README.md")];
    for entry in fs::read_dir(checkout("docs"))? {
        paths.push(entry?.path());
    }
    paths.retain(|path| path.is_file() && path.extension().is_some_and(|ending| ending == "md"));
    let read = |path: PathBuf| {
        let text = fs::read_to_string(&path)?;
        let fenced = text.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
        Ok(Page { path, blocks: fenced.map(|(language, text)| (language.into(), text.into())).collect() })
    };
    paths.into_iter().map(read).collect()
}

/// The words of a shell command, up to a comment, a pipe or a redirection.
fn words(line: &str) -> Vec<String> {
    let (mut words, mut quote) = (vec![String::new()], None);
    for c in line.chars() {
        match (quote, c) {
            (None, '#' | '|' | '>' | '&' | ';') => break,
            (None, ' ') => words.push(String::new()),
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            _ => words.last_mut().expect("there is a word").push(c),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

/// Checks a `toml` block, and leaves a whole config in the folder.
fn check_config(sandbox: &Sandbox, text: &str, page: &str) {
    let name = text.lines().next().and_then(|line| line.strip_prefix("# ")).filter(|name| name.ends_with(".toml"));
    let name = name.unwrap_or("block.toml");
    sandbox.write(name, text);
    if text.lines().any(|line| line.starts_with("model =")) {
        let checked = sandbox.sim(&["check", name, "--backend=reference"]);
        return assert!(checked.status == 0 && checked.stderr.is_empty(), "{page}:\n{text}\n{}", checked.stderr);
    }
    let verdicts = MODELS.map(|model| sandbox.sim(&["check", name, "--set", &format!("model={model}")]).stderr);
    let fits = |verdict: &String| !OWN_MISTAKES.iter().any(|mistake| verdict.contains(mistake));
    assert!(verdicts.iter().any(fits), "{page}: no model takes\n{text}\n{}", verdicts.join("\n"));
}

fn try_command(sandbox: &Sandbox, words: &[&str], page: &str) {
    let succeed = |arguments: &[&str]| {
        let finished = sandbox.sim(arguments);
        assert!(finished.status == 0, "{page}: sim {}\n{}", arguments.join(" "), finished.stderr);
        finished
    };
    let mut is_run = !words.iter().any(|word| NOT_RUN.contains(&word.trim_start_matches("--backend=")));
    let mut cut = Vec::new();
    if let ["run" | "sweep" | "bench", config, options @ ..] = words {
        let settings = options.windows(2).filter(|pair| pair[0] == "--set").flatten().copied();
        let check: Vec<&str> = ["check", config, "--json", "--backend=reference"].into_iter().chain(settings).collect();
        let needs = succeed(&check).json();
        is_run &= needs["memory_bytes"].as_u64().is_none_or(|bytes| bytes <= MOST_BYTES);
        cut.extend((needs["model"] != "fmm" && needs["steps"] != 0).then_some("--set=time.steps=1"));
        // The interpreter takes one step sooner than a compiler starts.
        cut.extend((!options.iter().any(|word| word.starts_with("--backend"))).then_some("--backend=reference"));
        cut.extend((!options.iter().any(|word| ["--force", "--resume"].contains(word))).then_some("--force"));
    }
    succeed(&[words, if is_run { &cut } else { &["--help"] }].concat());
}

#[test]
fn every_config_and_command_works() -> Result {
    let (mut configs, mut commands) = (0, 0);
    for Page { path, blocks } in pages()? {
        let (sandbox, page) = (Sandbox::new(), path.display().to_string());
        std::os::unix::fs::symlink(checkout("configs"), sandbox.path("configs"))?;
        for (_, text) in blocks.iter().filter(|(language, _)| language == "toml") {
            check_config(&sandbox, text, &page);
            configs += 1;
        }
        for (_, text) in blocks.iter().filter(|(language, _)| language == "sh") {
            for words in text.replace("\\\n", " ").lines().map(words) {
                // The launcher takes the same arguments, and mpirun's own stand before `sim`.
                let Some(start) = words.iter().position(|word| word == "sim" || word == "./sim") else { continue };
                if start == 0 || words[0] == "mpirun" {
                    try_command(&sandbox, &words[start + 1..].iter().map(String::as_str).collect::<Vec<_>>(), &page);
                    commands += 1;
                }
            }
        }
    }
    assert!(configs > 5 && commands > 5, "only {configs} configs and {commands} commands were found");
    Ok(())
}
