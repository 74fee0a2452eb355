//! No input may panic, and every refusal must print. Set `PROPTEST_CASES` for a longer search.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::expressions::meaning;
use crate::reading::{CLEAN, read};

pub fn seeded(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").ok().and_then(|cases| cases.parse().ok()).unwrap_or(cases);
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

fn assert_explained<T>(result: sim_config::Result<T>) {
    if let Err(error) = result {
        assert!(error.count() > 0 && error.to_string().starts_with("error: "), "{error}");
    }
}

fn soup(pieces: &'static str, most: usize) -> impl Strategy<Value = String> {
    let piece = prop_oneof![9 => select(pieces.split('~').collect::<Vec<_>>()).prop_map(String::from), 1 => "(?s)."];
    prop::collection::vec(piece, 0..most).prop_map(|pieces| pieces.concat())
}

const EXPRESSION_PIECES: &str = "x~u~a~1~.~e~1e9~_~ ~\n~(~)~[~]~,~+~-~*~/~^~<~=~ and ~not ~é~−~min(~if(~diff(~grad(~.x";
const TOML_PIECES: &str =
    "\"~'~\"\"\"~\\~\\u00e9~\n~\r~ ~=~,~.~[~]~{~}~#~-~0~1e400~0x~é~time~phases~name~define~h~1979-05-27";

/// Well-formed expressions whose types and names are often wrong.
fn grammatical() -> impl Strategy<Value = String> {
    let leaf = select(vec!["x", "y", "t", "u", "v", "a", "w", "0", "2", "1e308", "normal()", "white_noise()"]);
    let forms = "A+B A*B A/B A^B -A A<B [A,B] (A).x if(A,B,A) sqrt(A) min(A) max(A,B) dot(A,B) norm(A) grad(A) div(A) \
                 laplace(A) d_dy(A) advect(A,B) diff(A,B) diff(A,u) variation(A,u) variation(A,B) rate(A) mean(A)";
    leaf.prop_map(String::from).prop_recursive(4, 16, 2, |inner| {
        (select(forms.split(' ').collect::<Vec<_>>()), inner.clone(), inner)
            .prop_map(|(form, a, b)| form.replace('A', &a).replace('B', &b))
    })
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_text_is_an_expression_or_is_explained(text in soup(EXPRESSION_PIECES, 12)) {
        assert_explained(meaning(&text, "a = 'x'"));
    }

    #[test]
    fn any_tree_has_a_meaning_or_is_explained(text in grammatical(), a in grammatical()) {
        assert_explained(meaning(&text, &format!("a = '{a}'\nw = ['u', 'x']")));
    }

    #[test]
    fn any_damaged_file_is_read_or_explained(at: Index, removed in 0..6_usize, inserted in soup(TOML_PIECES, 4)) {
        let start = CLEAN.floor_char_boundary(at.index(CLEAN.len()));
        let end = CLEAN.floor_char_boundary(start + removed);
        assert_explained(read(&format!("{}{inserted}{}", &CLEAN[..start], &CLEAN[end..]), &[]));
    }

    #[test]
    fn any_override_is_applied_or_explained(key in soup(TOML_PIECES, 5), value in soup(TOML_PIECES, 5)) {
        assert_explained(read(CLEAN, &[&format!("{key}={value}"), &format!("time.dt={value}")]));
    }
}
