//! The manual's configs, `sim` commands, Rust and links work. `python/tests/test_examples.py` runs its Python.
//!
//! A `toml` block with a `model` is a whole config, and is saved under the name in a first line such as `# case.toml`.
//! The `sim` lines of a page's `sh` blocks run in order, in one folder, with each run cut to a single step.

use std::fs;
use std::path::{Path, PathBuf};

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
    /// The lines outside the fenced blocks.
    prose: Vec<String>,
    /// Each fenced block's language and text.
    blocks: Vec<(String, String)>,
}

impl Page {
    fn read(path: &Path) -> Result<Self> {
        let mut page = Self { path: path.into(), prose: Vec::new(), blocks: Vec::new() };
        let mut open = None;
        for line in fs::read_to_string(path)?.lines() {
            match (line.trim_start().strip_prefix("```"), &mut open) {
                (Some(language), None) => open = Some((language.to_owned(), String::new())),
                (Some(_), Some(_)) => page.blocks.extend(open.take()),
                (None, Some((_, text))) => *text += &format!("{line}\n"),
                (None, None) => page.prose.push(line.into()),
            }
        }
        Ok(page)
    }

    fn blocks_in(&self, wanted: &str) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter(move |(language, _)| language == wanted).map(|(_, text)| text.as_str())
    }

    /// The file and the anchor of each link and picture that stays within the checkout.
    fn links(&self) -> Vec<(PathBuf, String)> {
        let text = self.prose.join("\n");
        let after = |(start, end)| text.split(start).skip(1).filter_map(move |rest: &str| rest.split(end).next());
        let targets = [("](", ')'), ("src=\"", '"')].into_iter().flat_map(after);
        let place = |target: &str| {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            (if file.is_empty() { self.path.clone() } else { self.path.with_file_name(file) }, anchor.into())
        };
        targets.filter(|target| !target.contains("://")).map(place).collect()
    }

    /// Whether a heading has this anchor, as GitHub spells it.
    fn has_anchor(&self, anchor: &str) -> bool {
        self.prose.iter().filter(|line| line.starts_with('#')).any(|line| {
            let title = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            title.chars().filter(|&c| c.is_alphanumeric() || "-_".contains(c)).eq(anchor.chars())
        })
    }
}

fn pages() -> Result<Vec<Page>> {
    let mut paths = vec![checkout("README.md"), checkout("CONTRIBUTING.md")];
    for entry in fs::read_dir(checkout("docs"))? {
        paths.push(entry?.path());
    }
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "md"));
    paths.iter().map(|path| Page::read(path)).collect()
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
    for read in pages()? {
        let (sandbox, page) = (Sandbox::new(), read.path.display().to_string());
        std::os::unix::fs::symlink(checkout("configs"), sandbox.path("configs"))?;
        for text in read.blocks_in("toml") {
            check_config(&sandbox, text, &page);
            configs += 1;
        }
        for text in read.blocks_in("sh") {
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

/// The tests compile and run those sources, so the quotes need no build of their own.
#[test]
fn all_rust_is_quoted_from_a_source_that_its_page_links_to() -> Result {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let mut quotes = 0;
    for page in pages()? {
        let mut code = String::new();
        for (file, _) in page.links().iter().filter(|(file, _)| file.extension().is_some_and(|ending| ending == "rs")) {
            code += &squeezed(&fs::read_to_string(file)?);
        }
        for quote in page.blocks_in("rust") {
            assert!(code.contains(&squeezed(quote)), "{}: no linked source holds\n{quote}", page.path.display());
            quotes += 1;
        }
    }
    assert!(quotes > 20, "only {quotes} quotes were found");
    Ok(())
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() -> Result {
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages()?.into_iter().chain([Page::read(&checkout("bench/README.md"))?]) {
        for (file, anchor) in page.links() {
            if !file.exists() || !(anchor.is_empty() || Page::read(&file)?.has_anchor(&anchor)) {
                broken.push(format!("{}: {}#{anchor}", page.path.display(), file.display()));
            }
            links += 1;
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
    assert!(links > 100, "only {links} links were found");
    Ok(())
}

#[test]
fn the_index_lists_every_page() -> Result {
    let index = Page::read(&checkout("docs/README.md"))?;
    let listed: Vec<_> = index.links().into_iter().map(|(file, _)| file).chain([index.path]).collect();
    for page in pages()?.iter().filter(|page| page.path.starts_with(checkout("docs"))) {
        assert!(listed.contains(&page.path), "docs/README.md lacks {}", page.path.display());
    }
    Ok(())
}
