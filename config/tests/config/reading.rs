use std::num::NonZero;
use std::path::PathBuf;

use sim_config::{All, At, Config, Either, Formula, Name, Positive, Read, Result, choice, section, tagged};

use crate::assert_refused;

section! {
    #[derive(Debug)]
    pub struct Scenario {
        seed: u64 = 0,
        time: Time,
        phases: Vec<Phase> = [],
        shapes: Vec<Shape> = [],
        file: Option<PathBuf>,
        source: Option<Formula>,
    }
}

section! {
    #[derive(Debug)]
    struct Time {
        dt: Option<At<Positive>>,
        cfl: Option<Positive>,
        steps: NonZero<u64>,
        method: Method = "rk3",
    }
    one_of(dt | cfl)
}

section! {
    #[derive(Debug)]
    struct Phase { name: Name, diffusivity: Either<f64, Vec<f64>> }
}

section! {
    #[derive(Debug, PartialEq)]
    struct Sphere { center: [f64; 2] }
}

choice! {
    enum Method { Euler = "forward_euler", Rk3 = "rk3" }
}

tagged! {
    #[derive(Debug, PartialEq)]
    enum Shape by "shape" { Sphere(Sphere) = "sphere", Everything = "everything" }
}

pub const CLEAN: &str = r#"shapes = ["everything", { shape = "sphere", center = [1, "2*h"] }]
file = "start here.h5"
source = "amplitude * sin(x)"

[define]
h = 0.25
amplitude = 3
count = 100

[time]
dt = "h / 2"
steps = "count"

[[phases]]
name = "α"
diffusivity = 1
"#;

fn parse(text: &str, sets: &[&str]) -> Result<Config> {
    Config::parse(text, "/work dir/case.toml", &sets.iter().map(|set| set.to_string()).collect::<Vec<_>>())
}

pub fn read(text: &str, sets: &[&str]) -> Result<Scenario> {
    let config = parse(text, sets)?;
    (config.check(&Scenario::schema()), config.read()).all().map(|((), scenario)| scenario)
}

fn resolved(text: &str, sets: &[&str]) -> Result<String> {
    Ok(parse(text, sets)?.resolved(&Scenario::schema()))
}

#[test]
fn values_defaults_and_constants_are_read() -> Result<()> {
    let scenario = read(CLEAN, &[])?;
    assert_eq!((scenario.seed, scenario.time.steps.get(), scenario.time.method), (0, 100, Method::Rk3));
    assert_eq!((scenario.time.dt.map(|dt| dt.0), scenario.time.cfl), (Some(0.125), None));
    assert_eq!(scenario.shapes, [Shape::Everything, Shape::Sphere(Sphere { center: [1.0, 0.5] })]);
    assert_eq!(scenario.file, Some("/work dir/start here.h5".into()));
    assert_eq!((&*scenario.phases[0].name, &scenario.phases[0].diffusivity), ("α", &Either::Left(1.0)));
    assert_eq!(scenario.source.map(|formula| formula.place().key().to_owned()), Some("source".into()));
    Ok(())
}

#[test]
fn a_mistake_is_shown_on_its_line() {
    let message = read(&CLEAN.replace("steps =", "stesp ="), &[]).unwrap_err().to_string();
    let expected = "error: unknown key `time.stesp`
  --> /work dir/case.toml:12:1
  12 | stesp = \"count\"
     | ^^^^^
  help: did you mean `steps`?";
    assert_eq!(message, expected, "the missing `steps` is the same slip, and must not be a second mistake");
}

#[test]
fn all_mistakes_come_together_in_the_order_of_the_file() {
    let text = CLEAN.replace("\"2*h\"", "\"2*hh\"").replace("\"h / 2\"", "-1").replace("\"α\"", "\"a/b\"");
    let error = read(&text, &["time.method=rk33"]).unwrap_err();
    let message = error.to_string();
    let places =
        ["unknown name `hh`", "must be above zero", "holds '/'", "did you mean `rk3`"].map(|part| message.find(part));
    assert!(error.count() == 4 && places.is_sorted() && places[0].is_some(), "{message}");
}

#[test]
fn common_slips_are_named() {
    let with = |old: &str, new: &str| read(&CLEAN.replace(old, new), &[]);
    assert_refused(with("h = 0.25", "h = 0,25"), &["case.toml:6:", "decimal comma"]);
    assert_refused(with("h = 0.25", "h = \"0,25\""), &["case.toml:6:7", "decimal comma"]);
    assert_refused(with("[1, \"2*h\"]", "[1,5, 2,5]"), &["needs 2 entries", "decimal comma"]);
    assert_refused(with("h = 0.25", "h = .25"), &["digit on both sides"]);
    assert_refused(with("\"h / 2\"", "h/2"), &["in quotes"]);
    assert_refused(with("\"α\"", "“α”"), &["typographic quotes"]);
    assert_refused(with("[time]", "[time]\nseed = 1"), &["`time.seed` is in the wrong table", "top of the file"]);
    assert_refused(with("[define]", "[define]\nseed = 1"), &["`define.seed` is in the wrong table"]);
    assert!(with("h = 0.25", "seed = 1\nh = 'seed / 4'").is_ok(), "a definition that is used is meant");
    assert_refused(with("name =", "cfl = 1\nname ="), &["wrong table", "move it to [time]"]);
    assert_refused(with("[time]", "[time]\ncfl = 1"), &["`time.dt` and `time.cfl` exclude each other"]);
    assert_refused(with("dt = \"h / 2\"", ""), &["`time` needs `dt`, or `cfl`"]);
    assert_refused(with("\"count\"", "2.5"), &["whole number"]);
    assert_refused(with("\"count\"", "1e30"), &["at most 18446744073709551615"]);
    assert_refused(with("\"h / 2\"", "nan"), &["must be finite"]);
    assert_refused(with("\"h / 2\"", "\"h * x\""), &["cannot depend on the position", "case.toml:11:11"]);
    assert_refused(with("\"everything\"", "\"sphere\""), &["`shapes[0].center` is missing"]);
    assert_refused(with("count = 100", "count = 100\npi = 3"), &["`pi` is a built-in name"]);
}

#[test]
fn other_spellings_resolve_to_the_same_text() -> Result<()> {
    let clean = resolved(CLEAN, &[])?;
    for variant in [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace("\"count\"", "1e2").replace("diffusivity = 1", "diffusivity = 1.0"),
        CLEAN.replace("\"sphere\"", "\"Sphere\"").replace("\"everything\"", "\"EVERYTHING\""),
        CLEAN.replace("\"start", "\"./start"),
    ] {
        assert_eq!(resolved(&variant, &[])?, clean);
    }
    assert_eq!(resolved(&clean, &[])?, clean, "resolving twice changes nothing");
    assert!(clean.contains("\"/work dir/start here.h5\"") && clean.contains("dt = 0.125"), "{clean}");
    Ok(())
}

#[test]
fn set_replaces_rivals_and_reaches_entries() -> Result<()> {
    let sets = [
        "time.cfl=0.5",
        "phases.α.diffusivity=[1, 2]",
        "shapes[1].center.0=7",
        "define.h = 1",
        "time.method=Forward-Euler",
    ];
    for scenario in [read(CLEAN, &sets)?, read(&resolved(CLEAN, &sets)?, &[])?] {
        assert!(scenario.time.dt.is_none() && scenario.time.cfl == Some(Positive(0.5)));
        assert_eq!(scenario.phases[0].diffusivity, Either::Right(vec![1.0, 2.0]));
        assert_eq!(scenario.shapes[1], Shape::Sphere(Sphere { center: [7.0, 2.0] }));
        assert_eq!(scenario.time.method, Method::Euler);
    }
    assert!(read(CLEAN, &["time.cfl=0.5", "time.dt=1"])?.time.cfl.is_none(), "the last option wins");
    assert_eq!(read(&resolved(CLEAN, &["seed=18446744073709551615"])?, &[])?.seed, u64::MAX);
    assert_refused(read(CLEAN, &["phases.beta.diffusivity=1"]), &["`phases` has no entry `beta`", "`α`"]);
    assert_refused(read(CLEAN, &["time.step=1"]), &["--set | time.step=1", "did you mean `steps`?"]);
    assert_refused(read(CLEAN, &["time.steps"]), &["KEY=VALUE"]);
    assert_refused(read(CLEAN, &["shapes=[1,"]), &["not valid TOML"]);
    Ok(())
}

#[test]
fn differences_are_those_of_meaning() -> Result<()> {
    let earlier = parse(&resolved(CLEAN, &[])?, &[])?;
    let differences = |sets: &[&str]| -> Result<Vec<String>> {
        Ok(parse(CLEAN, sets)?.differences(&earlier, &Scenario::schema()).iter().map(ToString::to_string).collect())
    };
    assert!(differences(&["source=amplitude*sin( x )", "define.amplitude=3.0", "define.unused=1"])?.is_empty());
    assert_eq!(differences(&["define.count=200"])?, ["time.steps: was 100, is now 200"]);
    assert_eq!(differences(&["define.amplitude=4"])?, ["define.amplitude: was 3, is now 4"]);
    assert_eq!(differences(&["phases.α.diffusivity=2"])?, ["phases.α.diffusivity: was 1.0, is now 2.0"]);
    Ok(())
}

#[test]
fn files_are_decoded_or_refused() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("case.toml");
    let load = |bytes: &[u8]| std::fs::write(&path, bytes).map(|()| Config::load(&path, &[]));
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(&*load(&utf16)??.read::<Scenario>()?.phases[0].name, "α");
    std::fs::create_dir(folder.path().join("sub"))?;
    let [direct, roundabout] =
        [path.clone(), folder.path().join("sub/../case.toml")].map(|path| Config::load(path, &[]));
    assert_eq!(direct?.read::<Scenario>()?.file, roundabout?.read::<Scenario>()?.file);
    assert_refused(load(b"seed = 1\n# 20 \xb0C")?, &["not UTF-8", "line 2"]);
    assert_refused(load(&vec![b' '; 3 << 20])?, &["limit of 2 MiB"]);
    assert_refused(load(format!("a = {}", "[".repeat(100_000)).as_bytes())?, &["not valid TOML"]);
    assert_refused(load(format!("a = [{}]", ", ".repeat(100_000)).as_bytes())?, &["not valid TOML"]);
    assert_refused(Config::load(folder.path(), &[]), &["cannot read the config"]);
    Ok(())
}

#[test]
fn inputs_are_compared_by_their_content() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let (folder, schema) = (tempfile::tempdir()?, Scenario::schema());
    let with = |name: &str, content: &str| -> std::result::Result<Config, Box<dyn std::error::Error>> {
        std::fs::write(folder.path().join(name), content)?;
        let config = Config::parse(CLEAN, folder.path().join("case.toml"), &[format!("file='{name}'")])?;
        config.identify_files(&schema);
        Ok(config)
    };
    let earlier = Config::parse(&with("a", "one")?.resolved(&schema), "stored.toml", &[])?;
    let keys = |config: Config| config.differences(&earlier, &schema).into_iter().map(|found| found.key);
    assert_eq!(keys(with("b", "one")?).count(), 0);
    assert!(keys(with("a", "two")?).eq(["file"]));
    let named = with("a", "two")?;
    named.identify(named.get("file").ok_or("no key")?.place(), b"one");
    assert_eq!(keys(named).count(), 0);
    Ok(())
}
