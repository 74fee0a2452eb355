//! Particle files as people save them.

use sim_fmm::particles::{Column, Selection, Table};
use sim_fmm::{Particles, Points};

use crate::Result;

const POINTS: [f64; 9] = [1.5, -2.0, 3e-3, 4.0, 5.25, -6.0, 7.0, 8.0, 1000.5];

fn read(text: impl AsRef<[u8]>, selection: Selection) -> Result<Vec<f64>> {
    Ok(Table::parse(text.as_ref(), selection)?.into_values())
}

fn refusal(text: impl AsRef<[u8]>, selection: Selection) -> String {
    let points = Table::parse(text.as_ref(), selection).and_then(Table::into_points);
    points.expect_err("this should be refused").to_string()
}

pub fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

pub const SPELLINGS: [&str; 26] = [
    "1.5,-2,3e-3\n4,5.25,-6\n7,8,1000.5\n",
    "1.5, -2, 0.003\r\n4, 5.25, -6\r\n\r\n7, 8, 1000.5",
    "1.5 -2 3e-3\r4 5.25 -6\r7 8 1000.5\r",
    "\u{feff}x;y;z\r\n1,5;-2;0,003\r\n4;5,25;-6\r\n;;\r\n7;8;1000,5\r\n",
    "sep=;\n1.5;-2;0.003;\n4;5.25;-6;\n7;8;1000.5;\n",
    "1,5\t-2\t3,0E-03\n4\t5,25\t-6\n7\t8\t1000,5\n",
    "1,5 -2 0,003\n4 5,25 -6\n7 8 1000,5\n",
    "   1.5D0  -2.0D0   3.0D-03\n   4.0D0  5.25D0  -6.0D0\n   7.0D0   8.0D0   1.0005D+03\n",
    "Scan 12 of the north wall\n\nx y z\n1.5 -2 3e-3\n# a remark\n4 5.25 -6 # another\n7 8 1000.5\n",
    "3 points, measured in 2024\nX (m),Y (m),Z (m)\n1.5,\u{2212}2,.003\n+4,5.25,-6\n7.,8,1000.5\n",
    "z,x,y\nm,m,m\n3e-3,1.5,-2\n-6,4,5.25\n1000.5,7,8\n",
    "\"x\",\"y\",\"z\"\n\"1,5\",\"-2\",\"0,003\"\n\"4\",\"5,25\",\"-6\"\n\"7\",\"8\",\"1000,5\"\n",
    "id,name,x,y,z\n1,\"a, b\",1.5,-2,3e-3\n2,c,4,5.25,-6\n3,d e,7,8,1000.5\n",
    ",x,y,z\n0,1.5,-2,3e-3\n1,4,5.25,-6\n2,7,8,1000.5\n",
    "\"x\" \"y\" \"z\"\n\"1\" 1.5 -2 3e-3\n\"2\" 4 5.25 -6\n\"3\" 7 8 1000.5\n",
    "# q x y z\n9 1.5 -2 3e-3\n9 4 5.25 -6\n9 7 8 1000.5\n",
    "# x y z q\n1.5,-2,3e-3,9\n4,5.25,-6,9\n7,8,1000.5,9\n",
    "3\nthree points\n1.5 -2 3e-3\n4 5.25 -6\n7 8 1000.5\n",
    "x [mm]\ty [mm]\tz [mm]\n1.5\t\t-2\t3e-3\n4\t5.25\t-6\t\n7\t8\t1000.5\n",
    "% from MATLAB\n1.5|-2|3e-3\n4|5.25|-6\n7|8|1000.5\n",
    "x1,x2,x3\n1.5,-2,3e-3\n4,5.25,-6\n7,8,1000.5\n",
    "Cloud,,\nRun 7,,\n,,\n1.5,-2,3e-3\n4,5.25,-6\n7,8,1000.5\n,,\n",
    "x,y,z,note\n1.5,-2,3e-3,\n4,5.25,-6,moved\n7,8,1000.5,\n",
    "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\nend_header\n\
     1.5 -2 3e-3\n4 5.25 -6\n7 8 1000.5\n",
    "name,x,y,z\nprobe #1,1.5,-2,3e-3\nb,4,5.25,-6\nprobe #3,7,8,1000.5\n",
    "**********\n1.5\t\t-2\t\t3e-3\n4\t\t5.25\t\t-6\n7\t\t8\t\t1000.5\n",
];

#[test]
fn every_spelling_gives_the_same_points() {
    for text in SPELLINGS {
        assert_eq!(read(text, Selection::Coordinates).map_err(|error| error.to_string()), Ok(POINTS.into()), "{text}");
    }
}

#[test]
fn a_title_with_more_digits_than_the_only_row_does_not_set_the_layout() -> Result {
    assert_eq!(read("Run 5 of 2024-03-01, 12:00\n\n0,0", Selection::Coordinates)?, [0.0, 0.0]);
    assert_eq!(read("Run 5 of 2024-03-01, 12:00\n\n0 0", Selection::Coordinates)?, [0.0, 0.0]);
    Ok(())
}

#[test]
fn utf16_and_latin1_are_read() -> Result {
    let units = || SPELLINGS[3].encode_utf16();
    assert_eq!(read(units().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), Selection::Coordinates)?, POINTS);
    assert_eq!(read(units().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), Selection::Coordinates)?, POINTS);
    assert_eq!(read(b"x (\xb5m);y (\xb5m)\n1;2\n", Selection::Coordinates)?, [1.0, 2.0]);
    Ok(())
}

#[test]
fn columns_are_taken_by_name_or_number() -> Result {
    let text = "id;East;North;Q\n1;0,5;2;-1\n2;3;4,5;1\n";
    let columns = [Column::Name("north".into()), Column::Number(2)];
    assert_eq!(read(text, Selection::Columns(&columns))?, [2.0, 0.5, 4.5, 3.0]);
    assert_eq!(read(text, Selection::Value(&["charge", "q"]))?, [-1.0, 1.0]);
    assert_eq!(read("charge\n0,5\n-1\n2,25\n", Selection::Value(&[]))?, [0.5, -1.0, 2.25]);
    assert_eq!(read("3\n1\n2\n4\n", Selection::Value(&[]))?, [3.0, 1.0, 2.0, 4.0]);
    assert_eq!(read("id,q\n1,5\n2,7\n", Selection::Value(&["q"]))?, [5.0, 7.0]);
    assert!(refusal(text, Selection::Columns(&[Column::Number(0)])).contains("from 1 to 4"));
    assert!(refusal(text, Selection::Columns(&[Column::Name("x".into())])).contains("\"East\""));
    Ok(())
}

#[test]
fn faults_and_ambiguities_are_refused_with_their_line() {
    let cases = [
        ("", "no rows"),
        ("x,y,z\n# nothing\n", "no rows"),
        ("x,y\n1,2\n\n3,nan\n", "line 4: \"nan\" in column 2 is not finite (row 2)"),
        ("1 2\n1e999 2\n", "line 2: \"1e999\" in column 1 is not finite"),
        ("1,2,3\n4,5\n6,7,8\n", "line 2: the other rows have 3 values, but this has 2"),
        ("4,5\n1,2,3\n6,7,8\n", "line 1: the other rows have 3 values"),
        ("1,2,3\n4,,6\n7,8,9\n", "line 2: \"\" in column 2 is not a number"),
        ("1,two,3\n4,5,6\n7,8,9\n", "line 1: \"two\""),
        ("x,y,z\n1,two,three\n4,5,6\n7,8,9\n", "line 2: \"two\""),
        ("NA,NA,NA\n4,5,6\n", "line 1: \"NA\""),
        ("1,2,3\n#N/A,5,6\n7,8,9\n", "line 2: \"#N/A\""),
        ("1,2,3\n4,5,6\nend of file\n", "line 3"),
        ("1.234,5;2\n3;4\n5;6\n", "line 1: \"1.234,5\""),
        ("1,234;2\n3.5;4\n", "line 2: \"3.5\" in column 1 has '.' where line 1 has ','"),
        ("1,5,2,5,3,5\n4,5,5,5,6,5\n", "line 1: there are 6 columns"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2: there are 4 columns"),
        ("0,1,2\n0.5,1.5,2.5\n", "line 1: this could be a header or a point"),
        ("5\n1 2\n3 4\n", "line 1: a lone 5"),
        ("x,x,y\n1,2,3\n", "two columns are named"),
        ("x,y,z\n1,2,\n3,4,\n", "line 2: \"\" in column 3"),
        ("5\t7\n1,234\t12\n", "line 2: a comma here could mark decimals or thousands"),
        ("1,2,\"1,234.5\"\n3,4,\"2,345.6\"\n", "line 1: \"1,234.5\" in column 3 is not a plain number"),
        ("[1.5, 2, 3]\n[4, 5, 6]\n", "line 1: \"[1.5\" in column 1"),
        ("(1);(2)\n3;4\n5;6\n", "line 1: \"(1)\""),
        ("1\n2\n", "only one column"),
        ("1 2\n1e200 2\n", "row 2: the coordinate 1e200 is beyond"),
        ("PK\x03\x04\0\0", "a zip archive"),
        ("\x01\x02\0\0", "neither text"),
        (",lon,lat\n0,0.1,0.2\n7,0.3,0.1\n", "the first column seems to number the rows"),
        ("\tlon\tlat\n0\t0.1\t0.2\n1\t0.3\t0.1\n", "seems to number"),
        ("id,lon,lat\n1,0.1,0.2\n2,0.3,0.1\n3,0.2,0.4\n", "seems to number"),
        ("label\tx\ty\tz\tq\n\t1\t2\t3\t9\n\t4\t5\t6\t9\n", "line 2: a column between tabs is empty"),
        ("x\ty\tz\tq\n1\t\t3\t9\n4\t\t6\t9\n", "line 2: a column between tabs is empty"),
        ("1\t\t3\t9\n4\t\t6\t9\n", "line 1: a column between tabs is empty"),
        ("******** ******** 3.0\n4 5 6\n7 8 9\n", "line 1: \"********\""),
        ("**************** 3.0\n4 5 6\n7 8 9\n", "line 1: the other rows have 3"),
        ("*** *** ***\n4 5 6\n7 8 9\n", "line 1: \"***\""),
    ];
    for (text, expected) in cases {
        let message = refusal(text, Selection::Coordinates);
        assert!(message.contains(expected), "{text:?} gave {message:?}");
    }
}

#[test]
fn npy_arrays_of_any_real_type_and_order_are_read() -> Result {
    let expected = [1.0, -2.0, 3.0, 4.0, 5.0, 6.0];
    let files = [
        npy("<f8", "False", "(2, 3)", expected.map(f64::to_le_bytes).as_flattened()),
        npy(">f4", "False", "(2, 3)", expected.map(|x| (x as f32).to_be_bytes()).as_flattened()),
        npy("<i2", "True", "(2, 3)", [1, 4, -2, 5, 3, 6].map(i16::to_le_bytes).as_flattened()),
        npy("|i1", "False", "(3L, 2L)", &[1, 254, 3, 4, 5, 6]),
    ];
    for file in files {
        assert_eq!(read(file, Selection::Coordinates)?, expected);
    }
    let refused = [
        (npy("<f8", "False", "(2, 3)", &[0; 40]), "takes 48 bytes"),
        (npy("<c16", "False", "(1, 2)", &[0; 32]), "floats or integers"),
        (npy("|u1", "False", "(3, 5)", &[0; 15]), "transpose"),
        (npy("<f8", "False", "(0, 3)", &[]), "no rows"),
        (npy("<f8", "True", "(0, 18446744073709551615)", &[]), "no rows"),
        (npy("<f8", "False", "(4611686018427387904, 4)", &[]), "damaged"),
        (npy("<f8", "False", "(2, 2)", [0.0, 0.0, f64::NAN, 0.0].map(f64::to_le_bytes).as_flattened()), "row 2"),
    ];
    for (file, expected) in refused {
        let message = refusal(file, Selection::Coordinates);
        assert!(message.contains(expected), "{message}");
    }
    Ok(())
}

#[test]
fn bad_radii_and_charges_are_refused_with_their_row() -> Result {
    let points = || Points::new(3, &POINTS);
    for (radii, expected) in [
        (vec![0.0, -0.5, 0.0], "row 2: the radius -0.5 is negative"),
        (vec![0.0, 0.0, f64::INFINITY], "row 3: the radius inf is not finite"),
        (vec![0.0], "there are 1 radii for 3 targets"),
    ] {
        assert_eq!(Particles::with_targets(points()?, points()?, Some(radii)).unwrap_err().to_string(), expected);
    }
    let refusal = Particles::new(points()?).check_charges(&[f64::NAN, 0.0, 0.0]).unwrap_err();
    assert_eq!(refusal.to_string(), "row 1: the charge NaN is not finite");
    Ok(())
}
