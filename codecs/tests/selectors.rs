//! The selector rules of the JMS specification, and the bounds on hostile selectors.
#![cfg(test)]

mod support;

use mqgate_codecs::jms::{Selector, Value};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use support::check;

fn property(name: &str) -> Option<Value> {
    Some(match name {
        "yes" => Value::Boolean(true),
        "no" => Value::Boolean(false),
        "byte" => Value::Byte(127),
        "short" => Value::Short(-3),
        "age" | "$age" | "_größe" | "€" | "a.b" | "android" => Value::Int(17),
        "long" => Value::Long(16_777_217),
        "float" => Value::Float(0.1),
        "double" => Value::Double(2.5),
        "nan" => Value::Double(f64::NAN),
        "country" => "UK".into(),
        "digits" => "2".into(),
        "quote" => "it's".into(),
        "path" => "_a%é\nz".into(),
        "bytes" => Value::Bytes(vec![0xAB, 1]),
        "nil" => Value::Null,
        _ => return None,
    })
}

/// `None` is unknown: neither the condition nor its negation selects.
fn truth(condition: &str) -> Option<bool> {
    let matches = |text: &str| match Selector::parse(text) {
        Ok(selector) => selector.matches(property),
        Err(error) => panic!("{text}: {error}"),
    };
    let outcome = (matches(condition), matches(&format!("NOT ({condition})")));
    assert_ne!(outcome, (true, true), "{condition}");
    (outcome.0 || outcome.1).then_some(outcome.0)
}

/// Conditions are separated by semicolons.
fn assert_all(expected: Option<bool>, conditions: &str) {
    for condition in conditions.split(';') {
        assert_eq!(truth(condition), expected, "{condition}");
    }
}

#[test]
fn a_blank_selector_matches_everything() {
    for blank in ["", " \t\r\n\x0c"] {
        let selector = Selector::parse(blank).unwrap();
        assert!(selector.matches(|_| None));
        assert_eq!(selector.source(), blank);
    }
}

#[test]
fn and_or_and_not_follow_the_three_valued_tables() {
    // With false < unknown < true, AND is the lesser operand and OR the greater.
    let values = [("no", Some(false)), ("gone", None), ("yes", Some(true))];
    for (i, (left, _)) in values.iter().enumerate() {
        assert_eq!(truth(&format!("NOT {left}")), values[2 - i].1);
        for (j, (right, _)) in values.iter().enumerate() {
            assert_eq!(truth(&format!("{left} AND {right}")), values[i.min(j)].1);
            assert_eq!(truth(&format!("{left} OR {right}")), values[i.max(j)].1);
        }
    }
}

#[test]
fn literals_are_read_as_in_java() {
    assert_all(
        Some(true),
        "age = 17; age = +17; age = 17L; age = 0x11; age = 0X11l; age = 021; age = 0b1_0001;
        age = 17.; age = 1.7E1; age = 170e-1; age = .17e+2; age = 17f; age = 17D; age = 017.0;
        0 = 00; 1_000 = 1000; 0xFFFFFFFF = -1; 0xFFFFFFFFL = 4294967295; 0x1e+1 = 31; -0x10 = -16;
        -9223372036854775808 < 9223372036854775807; -57.9E2 = -5790; quote = 'it''s'; '' = '';
        bytes = 0x\"aB01\"; bytes <> 0x\"\"; yes = true; no = FaLsE",
    );
}

#[test]
fn names_are_case_sensitive_and_keywords_are_not() {
    assert_all(
        Some(true),
        "AGE is null; age Between 1 aNd 20; $age = _größe; € = a.b; android = 17;
        (age=17)and(country='UK'); country not in('uk')",
    );
}

#[test]
fn operators_bind_as_the_specification_orders_them() {
    assert_all(
        Some(true),
        "2 + 3 * 4 = 14; (2 + 3) * 4 = 20; 10 - 3 - 2 = 5; 24 / 4 / 2 = 3; 2 - -3 = 5; -short = 3;
        - - age = +age; yes OR yes AND no; NOT (NOT no AND no); NOT age = 18; (age > 1) = TRUE;
        age BETWEEN 15 AND 19 AND yes; age >= 17; age <= 17; age <> 18; NOT age < 17",
    );
}

#[test]
fn numbers_are_promoted_as_in_java() {
    assert_all(
        Some(true),
        "byte + byte = 254; 7 / 2 = 3; -7 / 2 = -3; 7 / 2.0 = 3.5; double * 2 = 5;
        float = 0.1f; float <> 0.1; long = 16777216f; long <> 16777216.0;
        9007199254740993 <> 9007199254740992; 2147483647 + 1 = -2147483648;
        2147483647 + 1L = 2147483648; -2147483648 / -1 = -2147483648;
        -9223372036854775808 / -1 < 0; -(-9223372036854775808) < 0; 0.0 = -0.0; nan <> nan",
    );
    assert_all(Some(false), "nan = nan; nan < 1; nan >= 1");
}

#[test]
fn a_comparison_of_unlike_types_is_false() {
    assert_all(
        Some(false),
        "digits > 1; digits = 2; digits <> 2; age = '17'; age <> '17'; yes = 1; yes = 'true';
        country > digits; yes >= yes; bytes = 'AB01'; age LIKE '17'; age IN ('17');
        digits BETWEEN 1 AND 3; digits NOT BETWEEN 5 AND 6",
    );
}

#[test]
fn null_and_impossible_arithmetic_are_unknown() {
    assert_all(
        None,
        "gone = 1; gone <> 1; gone = gone; nil = 'a'; gone + 1 > 0; -gone < 0; gone IN ('a');
        gone NOT IN ('a'); gone LIKE '%'; gone NOT LIKE 'a'; gone BETWEEN 1 AND 2;
        gone NOT BETWEEN 1 AND 2; age BETWEEN 1 AND gone; age / 0 = 0; long / 0 = 0;
        double / 0 > 0; digits + 1 = 3; +digits = digits; age; country",
    );
    assert_all(Some(true), "gone IS NULL; nil IS NULL; age IS NOT NULL");
    assert_all(
        Some(false),
        "age IS NULL; nil IS NOT NULL; age BETWEEN 18 AND gone",
    );
}

#[test]
fn ranges_sets_and_patterns_select_what_they_name() {
    assert_all(
        Some(true),
        r"age BETWEEN 17 AND 17; age NOT BETWEEN 18 AND 20; age + 1 BETWEEN double AND 2 * 9;
        country IN ('US', 'UK'); country NOT IN ('Peru'); country LIKE 'U_'; country LIKE '%';
        country LIKE 'UK%'; country NOT LIKE 'u%'; path LIKE '\_%' ESCAPE '\'; path LIKE '_a___z';
        path LIKE '%!%é%' ESCAPE '!'; path LIKE '_a%%__z' ESCAPE '%'; quote LIKE '%''_'",
    );
    assert_all(
        Some(false),
        r"age BETWEEN 19 AND 15; age NOT BETWEEN 17 AND 19; country IN ('UK '); country LIKE '';
        country LIKE 'U.'; country LIKE 'UK_'; country LIKE 'UK%K'; country LIKE '\_%' ESCAPE '\'",
    );
}

#[test]
fn a_bad_selector_is_refused_at_the_place_of_its_fault() {
    // The caret marks the offset.
    let cases = r#"a = ^; ^= 1; a = 1 ^b; (a = 1^; a = 1^); a = 1 AND^; a = b ^= c; a ^!= 1; a =^= 1;
        a = ^'open; a = ^"text"; a = ^0x"abc"; a = ^0x"zz"; a = ^0x"ab; ^%a = 1; ^1st = 1; a ^# 1;
        a = ^08; a = ^0x; a = ^1e; a = ^1_; a = ^1._5; a = ^1.5L; a = ^1.2.3; a = ^1e999; a = ^1e39f;
        a = ^9223372036854775808; a = -^9223372036854775809; a = ^0x10000000000000000;
        a = ^NULL; ^null = 0; ^AND = 0; ^like = 0; ^escape = 0; ^is = 0; ^in = 0; ^between = 0;
        ^1; ^'a'; ^a + 1; TRUE = ^0; 1 = ^'1'; a > ^'b'; ^'a' < b; a <= ^TRUE; ^'a' + 1 = b;
        a * ^TRUE = 1; -^'a' = b; NOT ^1; a OR ^1; ^1 AND a; a BETWEEN ^'a' AND 'b';
        a BETWEEN 1 ^OR 2; ^'a' BETWEEN 1 AND 2; a IN (^); a IN (^1); a IN ('a',^); a IN ^'a';
        ^'a' IN ('a'); a LIKE ^b; ^1 LIKE 'a'; a LIKE 'a' ESCAPE ^''; a LIKE 'a' ESCAPE ^'ab';
        a LIKE ^'a!' ESCAPE '!'; a IS ^1; a IS NOT^; ^1 IS NULL; a NOT ^NULL; é = ^"#;
    for case in cases.split(';') {
        let error = Selector::parse(&case.replace('^', "")).expect_err(case);
        assert_eq!(Some(error.offset), case.find('^'), "{case}: {error}");
    }
}

#[test]
fn only_an_id_that_every_match_must_have_is_required() {
    for (source, required) in [
        ("Id = 'a'", Some("a")),
        ("x > 1 AND (y AND ('a''b' = Id))", Some("a'b")),
        ("Id = 'a' OR x", None),
        ("x OR y AND Id = 'a'", None),
        ("NOT Id = 'a'", None),
        ("(Id = 'a') = FALSE", None),
        ("Id <> 'a' AND Id = 1 AND Id = x AND id = 'a'", None),
        ("", None),
    ] {
        let selector = Selector::parse(source).unwrap();
        assert_eq!(selector.required_id("Id"), required, "{source}");
    }
}

#[test]
fn no_selector_overflows_half_of_a_threads_stack() {
    let run = || {
        let nest = |(open, inner, close): (&str, &str, &str), depth| {
            Selector::parse(&(open.repeat(depth) + inner + &close.repeat(depth)))
        };
        for shape in [
            ("(", "yes", ")"),
            ("NOT ", "yes", ""),
            ("-", "age = 17", ""),
            ("no OR yes AND yes = (", "yes", ")"),
        ] {
            assert!(
                nest(shape, Selector::NESTING_MAX)
                    .unwrap()
                    .matches(property)
            );
            for depth in [Selector::NESTING_MAX + 1, 1000] {
                assert!(nest(shape, depth).unwrap_err().problem.contains("nested"));
            }
        }
        for (link, end) in [
            ("yes AND ", "yes"),
            ("no OR ", "yes"),
            ("1+", "1>0"),
            ("1*", "1>0"),
        ] {
            let count = (Selector::LENGTH_MAX - end.len()) / link.len();
            assert!(nest((link, end, ""), count).unwrap().matches(property));
            let too_long = nest((link, end, ""), count + 1).unwrap_err();
            assert_eq!(too_long.offset, Selector::LENGTH_MAX);
        }
    };
    let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(run);
    thread.unwrap().join().unwrap();
}

fn is_like(text: &str, pattern: &str) -> bool {
    let selector = Selector::parse(&format!("a LIKE '{pattern}'")).unwrap();
    selector.matches(|_| Some(text.into()))
}

#[test]
fn a_pattern_that_makes_backtracking_explode_is_answered() {
    assert!(!is_like(&"a".repeat(50_000), &("%a_".repeat(5000) + "%b%")));
}

#[test]
fn like_agrees_with_its_definition() {
    fn by_definition(text: &[char], pattern: &[char]) -> bool {
        match (text, pattern) {
            (_, []) => text.is_empty(),
            (_, ['%', rest @ ..]) => (0..=text.len()).any(|n| by_definition(&text[n..], rest)),
            ([first, text @ ..], [wanted, rest @ ..]) => {
                (*wanted == '_' || wanted == first) && by_definition(text, rest)
            }
            ([], _) => false,
        }
    }
    let text = vec(select(&['a', 'é'][..]), 0..8);
    let pattern = vec(select(&['a', 'é', '%', '_'][..]), 0..7);
    check(5000, (text, pattern), |(text, pattern)| {
        let found = is_like(&String::from_iter(&text), &String::from_iter(&pattern));
        assert_eq!(found, by_definition(&text, &pattern));
    });
}

#[test]
fn any_long_or_finite_double_equals_its_literal() {
    check(500, (any::<i64>(), any::<f64>()), |(long, double)| {
        let source = format!("a = {long} AND a = {long:#x}L AND a = 0{long:o}L AND b = {double:e}");
        let value = |name: &str| match name {
            "a" => Some(Value::Long(long)),
            _ => Some(Value::Double(double)),
        };
        assert!(Selector::parse(&source).unwrap().matches(value));
    });
}

#[test]
fn any_run_of_tokens_is_refused_at_a_character_or_means_the_same_in_parentheses() {
    let pieces = "age|yes|nan|country|gone|0|1e|.|-|+|*|/|=|<|>|(|)|,|'|'%'|é|0x\"| | NOT | AND | OR \
        | IN | LIKE | IS NULL| BETWEEN |9223372036854775807";
    let pieces: Vec<_> = pieces.split('|').collect();
    check(20_000, vec(select(pieces), 1..7), |pieces| {
        let source = pieces.concat();
        match Selector::parse(&source) {
            Err(error) => assert!(source.is_char_boundary(error.offset)),
            Ok(_) if source.trim().is_empty() => {}
            Ok(_) => assert_eq!(truth(&source), truth(&format!("({source})"))),
        }
    });
}
