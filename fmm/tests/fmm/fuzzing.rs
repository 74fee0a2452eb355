//! Fuzzes the particle reader. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer or another run.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use sim_fmm::particles::{Column, Selection, Table};

use crate::reading::{SPELLINGS, npy};

fn fragments() -> impl Strategy<Value = Vec<u8>> {
    let words =
        [",", ";", "\t", " ", "\n", "\r", "\"", "#", " #", ".", "-", "e", "0", "99999999999", "nan", "é", "(", ""];
    prop_oneof![4 => select(words.to_vec()).prop_map(Vec::from), 1 => any::<u8>().prop_map(|byte| vec![byte])]
}

fn damaged_files() -> impl Strategy<Value = Vec<u8>> {
    let mut files: Vec<_> = SPELLINGS.map(Vec::from).into();
    files.extend(["True", "False"].repeat(3).into_iter().map(|order| npy("<f4", order, "(2, 3)", &[1; 24])));
    let edits = prop::collection::vec((any::<Index>(), 0..4usize, fragments()), 1..6);
    (select(files), edits).prop_map(|(mut file, edits)| {
        for (place, removed, inserted) in edits {
            let start = place.index(file.len() + 1);
            file.splice(start..file.len().min(start + removed), inserted);
        }
        file
    })
}

prop_compose! {
    /// A table, and its text in a random one of the usual styles.
    fn saved_tables()(
        rows in prop::collection::vec([-9999..9999i32, -9999..9999, -9999..9999], 1..6),
        (width, divisor) in (2..=3usize, select(vec![1.0, 4.0, 1000.0])),
        (separator, mark) in select(vec![
            (",", "."), (", ", "."), (";", "."), (";", ","), ("; ", ","), ("\t", "."), ("\t", ","), (" ", "."), ("  ", ","),
        ]),
        title in select(vec!["", "# 1, 2, 3\n", "Cloud of points\n", "Run 5 of 2024-03-01, 12:00\n\n", "\u{feff}"]),
        (header, ending) in (any::<bool>(), select(vec!["\n", "\r\n", "\r", "\n\n", " \n"])),
    ) -> (Vec<f64>, String) {
        let values: Vec<_> = rows.iter().flat_map(|row| &row[..width]).map(|&x| f64::from(x) / divisor).collect();
        let mut lines = vec![["x", "y", "z"][..width].join(separator); header.into()];
        let cell = |value: &f64| value.to_string().replace('.', mark);
        lines.extend(values.chunks(width).map(|row| row.iter().map(cell).collect::<Vec<_>>().join(separator)));
        (values, format!("{title}{}", lines.join(ending)))
    }
}

proptest! {
    #![proptest_config(crate::seeded(4000))]

    #[test]
    fn damaged_files_give_finite_points_or_a_short_message(file in damaged_files()) {
        let columns = [Column::Name("y".into()), Column::Number(1)];
        for selection in [Selection::Coordinates, Selection::Value(&["q"]), Selection::Columns(&columns)] {
            match Table::parse(&file, selection).and_then(Table::into_points) {
                Ok(points) => prop_assert!(points.positions().as_flattened().iter().all(|x| x.is_finite())),
                Err(error) => prop_assert!((10..400).contains(&error.to_string().len()), "{error}"),
            }
        }
    }

    #[test]
    fn saved_tables_read_back_exactly((values, text) in saved_tables()) {
        match Table::parse(text.as_bytes(), Selection::Coordinates) {
            Ok(table) => prop_assert_eq!(table.into_values(), values),
            // Such as `1,234` beside `5`, which needs a whole number among the values.
            Err(error) => prop_assert!(
                error.to_string().contains("decimals or thousands") && values.iter().any(|value| value.fract() == 0.0),
                "{error}"
            ),
        }
    }
}
