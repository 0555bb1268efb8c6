use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Each command in a canonical form, or the problem and the text it points at.
fn read(script: &str) -> Vec<String> {
    let describe = |result: Result<Command, SyntaxError>| match result {
        Ok(command) => std::iter::once(&command.object)
            .chain(&command.parameters)
            .fold(command.verb.text.clone(), |text, parameter| {
                let values = parameter.values.join("|");
                format!("{text} {}[{values}]", parameter.keyword.text)
            }),
        Err(error) => format!("{:?} at {}", error.problem, &script[error.span]),
    };
    parse(script).into_iter().map(describe).collect()
}

#[test]
fn keywords_and_unquoted_values_fold_and_synonyms_expand() {
    assert_eq!(
        read("def qa ( a.b ),, targq('it''s; \"b\"') replace\r\nalt qm(\"x\")"),
        [
            "DEFINE QALIAS[A.B] TARGET[it's; \"b\"] REPLACE[]",
            "ALTER QMODEL[\"X\"]"
        ]
    );
}

#[test]
fn plus_continues_at_the_first_non_blank_and_minus_at_column_one() {
    assert_eq!(
        read("DEF+\n  INE QL(A) DESCR('a +  \n* note +\n\n   b-\n  c')\n* end +\nALTER QMGR"),
        ["DEFINE QLOCAL[A] DESCR[a b  c]", "ALTER QMGR[]"]
    );
}

#[test]
fn a_semicolon_ends_a_command_and_end_ends_the_script() {
    assert_eq!(
        read("DEF QL(A) +;\nDEF QL(B) +\n;\nDEF QL(C); DEF QL(D);\n end \nnot read"),
        ["A", "B", "C", "D"].map(|name| format!("DEFINE QLOCAL[{name}]"))
    );
}

#[test]
fn values_may_be_lists_and_hold_parentheses() {
    assert_eq!(
        read("DEF CHL(C) CONNAME(a(1414), b(1, 2)) X('', ' ') Y(+QMNAME+)"),
        ["DEFINE CHANNEL[C] CONNAME[A(1414)|B(1, 2)] X[| ] Y[+QMNAME+]"]
    );
}

#[test]
fn a_bad_command_is_located_and_does_not_hide_the_next() {
    for (bad, expected) in [
        ("DEF QL(A) DESCR('x)", "UnclosedQuote at '"),
        ("DEF QL(A", "UnclosedParenthesis at ("),
        ("DEF QL()", "EmptyValue at ("),
        ("DEF QL('A'é)", "ExpectedSeparator at é"),
        ("DEF QL(A))", "ExpectedKeyword at )"),
        ("# queues", "MisplacedComment at #"),
        ("DEF QL(A) * why", "MisplacedComment at *"),
        ("  MAXDEPTH(5)", "ExpectedVerb at MAXDEPTH"),
        ("DEFINE", "ExpectedObject at DEFINE"),
        ("DEF QL(A) X(1) +\n x(2)", "Repeated(\"X\") at x(2)"),
        ("DEF QL(A) SHARE NOSHARE", "Repeated(\"SHARE\") at NOSHARE"),
    ] {
        let script = format!("{bad}\nDEF QL(B)");
        assert_eq!(read(&script), [expected, "DEFINE QLOCAL[B]"]);
    }
}

#[test]
fn a_script_cut_inside_a_continued_command_is_refused() {
    assert_eq!(read("DEF QL(A) +\n"), ["UnfinishedCommand at +"]);
}

#[test]
fn a_line_may_have_2048_characters_and_no_more() {
    let line = |length: usize| format!("{:>length$}", "DEF QL(A)");
    assert_eq!(read(&line(2048)), ["DEFINE QLOCAL[A]"]);
    assert!(read(&line(2049))[0].starts_with("LineTooLong"));
}

#[test]
fn a_script_is_read_no_further_than_is_asked() {
    assert_eq!(super::parse_first("A;B;C;D\nE +", 3).len(), 3);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1414),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_command_reads_the_same_wherever_it_is_continued(
        description in "[a-zé'();,+ -]{0,20}",
        cut in any::<prop::sample::Index>(),
    ) {
        let escaped = description.replace('\'', "''");
        let line = format!("def ql('q') descr('{escaped}') maxdepth(7)");
        let cuts: Vec<_> = line.char_indices().map(|(offset, _)| offset).collect();
        let (head, tail) = line.split_at(*cut.get(&cuts));
        let joint = if tail.starts_with(' ') { "-\r\n" } else { "+ \n* note\n\n\t " };
        let script = format!("{head}{joint}{tail}");

        let expected = format!("DEFINE QLOCAL[q] DESCR[{description}] MAXDEPTH[7]");
        prop_assert_eq!(read(&script), [expected]);
        let depth = parse(&script).remove(0).unwrap().parameters.remove(1);
        prop_assert_eq!(script[depth.span].replace(joint, ""), "maxdepth(7)");
    }

    #[test]
    fn every_span_is_a_range_of_the_script(script in "(DEF |QL|[aé€'();,+*\r\n -]){0,40}") {
        for result in parse(&script) {
            let spans = match result {
                Ok(command) => command.parameters.into_iter().map(|parameter| parameter.span)
                    .chain([command.verb.span, command.object.span])
                    .collect(),
                Err(error) => vec![error.span],
            };
            for span in spans {
                prop_assert!(script.get(span).is_some());
            }
        }
    }
}
