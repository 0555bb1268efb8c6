//! The results of scenarios, and their form as JUnit XML.

use serde::Serialize;

/// Its number is the exit status.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Passed = 0,
    Failed = 1,
    Invalid = 2,
    Broken = 3,
}

impl Kind {
    pub fn word(self) -> &'static str {
        ["passed", "failed", "invalid", "broken"][self as usize]
    }
}

#[derive(Serialize)]
pub(super) struct Case {
    pub file: String,
    pub outcome: Kind,
    pub seconds: f64,
    pub line: Option<usize>,
    pub message: Option<String>,
    pub details: Option<String>,
}

pub(super) fn document(cases: &[Case]) -> String {
    let count = |kinds: &[Kind]| {
        cases
            .iter()
            .filter(|case| kinds.contains(&case.outcome))
            .count()
    };
    let totals = format!(
        r#"tests="{}" failures="{}" errors="{}" time="{:.3}""#,
        cases.len(),
        count(&[Kind::Failed]),
        count(&[Kind::Invalid, Kind::Broken]),
        cases.iter().map(|case| case.seconds).sum::<f64>()
    );
    let cases: String = cases.iter().map(element).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  \
         <testsuite name=\"mqgate\" {totals} skipped=\"0\">\n{cases}  </testsuite>\n</testsuites>\n"
    )
}

fn element(case: &Case) -> String {
    let (file, seconds) = (escaped(&case.file), case.seconds);
    let start = format!(
        r#"    <testcase classname="scenarios" name="{file}" file="{file}" time="{seconds:.3}""#
    );
    let tag = match case.outcome {
        Kind::Passed => return start + "/>\n",
        Kind::Failed => "failure",
        Kind::Invalid | Kind::Broken => "error",
    };
    let text = |text: &Option<String>| escaped(text.as_deref().unwrap_or_default());
    let (kind, message, details) = (
        case.outcome.word(),
        text(&case.message),
        text(&case.details),
    );
    format!(
        "{start}>\n      <{tag} type=\"{kind}\" message=\"{message}\">{details}</{tag}>\n    </testcase>\n"
    )
}

/// XML has no way at all to write most control characters.
fn escaped(text: &str) -> String {
    let mut out = String::new();
    for letter in text.chars() {
        match letter {
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '&' => out += "&amp;",
            '"' => out += "&quot;",
            '\n' | '\t' => out.push(letter),
            '\0'..='\u{1f}' | '\u{fffe}' | '\u{ffff}' => out.extend(letter.escape_default()),
            _ => out.push(letter),
        }
    }
    out
}
