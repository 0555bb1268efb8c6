//! Bytes from hex: bare digits, or a dump with offsets on the left and text on the right.

use super::FRAME_LENGTH_MAX;

/// The bytes up to any fault, and the fault.
pub(super) fn parse(file: &[u8]) -> (Vec<u8>, Option<String>) {
    let (text, ..) = encoding_rs::UTF_8.decode(file);
    // They are all that is odd about UTF-16 without its mark.
    let text = text.replace('\0', "").replace("\r\n", "\n");
    let lines = (1..).zip(text.split(['\n', '\r']).map(str::trim));
    let mut lines = lines.filter(|(_, line)| !line.is_empty()).peekable();
    let has_offsets = lines.peek().is_some_and(|(_, line)| {
        let first = line.split_whitespace().next().unwrap_or_default();
        // An OpenWire frame in words of two bytes begins with zeros too.
        let is_set_off = line[first.len()..].starts_with("  ") || first.ends_with(':');
        offset_of(first) == Some(0) && (is_set_off || first.len() > 4)
    });
    let mut dump = Dump::default();
    for (number, line) in lines {
        let read = if has_offsets {
            dump.line(line)
        } else {
            dump.digits(line)
        };
        if let Err(fault) = read {
            let offset = dump.bytes.len();
            return (
                dump.bytes,
                Some(format!("line {number}, offset {offset}: {fault}")),
            );
        }
    }
    let offset = dump.bytes.len();
    let fault = dump
        .half
        .map(|_| format!("offset {offset}: the last byte has one digit"));
    (dump.bytes, fault)
}

fn offset_of(word: &str) -> Option<usize> {
    let digits = word.trim_start_matches("0x").trim_end_matches(':');
    usize::from_str_radix(digits, 16)
        .ok()
        .filter(|_| digits.len() >= 4)
}

#[derive(Default)]
struct Dump {
    bytes: Vec<u8>,
    half: Option<u8>,
    line_start: usize,
    /// The last line was `*`, which stands for repeats of the one before.
    repeats: bool,
}

impl Dump {
    fn digits(&mut self, text: &str) -> Result<(), String> {
        let words =
            text.split(|it: char| it.is_whitespace() || matches!(it, ',' | ':' | '\\' | '-'));
        for word in words {
            let word = word
                .strip_prefix("0x")
                .or(word.strip_prefix('x'))
                .unwrap_or(word);
            for character in word.chars() {
                let digit = character.to_digit(16);
                let digit = digit.ok_or_else(|| format!("{character:?} is not a hex digit"))? as u8;
                match self.half.take() {
                    Some(high) => self.bytes.push(high << 4 | digit),
                    None => self.half = Some(digit),
                }
            }
        }
        Ok(())
    }

    fn line(&mut self, line: &str) -> Result<(), String> {
        if line == "*" {
            self.repeats = true;
            return Ok(());
        }
        let (offset, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let offset = offset_of(offset).filter(|offset| *offset <= FRAME_LENGTH_MAX);
        let offset = offset.ok_or("the line does not begin with an offset")?;
        let previous = self.line_start..self.bytes.len();
        if std::mem::take(&mut self.repeats) && !previous.is_empty() {
            while self.bytes.len() < offset {
                self.bytes.extend_from_within(previous.clone());
            }
        }
        if offset != self.bytes.len() {
            return Err(format!("the line gives its offset as {offset}"));
        }
        self.line_start = offset;
        // Two blanks set the text off, and in some dumps also the second eight bytes.
        let digits = rest
            .trim_start()
            .split(['|', '\'', '>'])
            .next()
            .unwrap_or_default();
        let mut columns = digits.split("  ");
        let first = columns.next().unwrap_or_default();
        self.digits(first)?;
        match columns.next() {
            Some(second) if first.len() == "00 ".len() * 8 - 1 && !second.starts_with(' ') => {
                self.digits(second)
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_dump_gives_the_same_bytes() {
        for dump in [
            "61626364656667683031323334353637\n6162\n",
            "\u{feff}61 62 63 64 65 66 67 68\r\n30:31:32:33 0x34, 0x35, \\x36\\x37 6\r1 62",
            "00000000: 6162 6364 6566 6768 3031 3233 3435 3637  abcdefgh01234567\n\
             00000010: 6162                                     ab",
            "00000000  61 62 63 64 65 66 67 68  30 31 32 33 34 35 36 37  |abcdefgh01234567|\n\
             00000010  61 62                                             |ab|\n00000012",
            "0000   61 62 63 64 65 66 67 68 30 31 32 33 34 35 36 37   abcdefgh01234567\n\
             0010   61 62                                             ab",
            "00000000:  6162 6364 6566 6768 3031 3233 3435 3637 'abcdefgh01234567'\n\
             00000010:  6162                                    'ab              '",
        ] {
            let expected = (b"abcdefgh01234567ab".to_vec(), None);
            assert_eq!(parse(dump.as_bytes()), expected, "{dump}");
        }
        assert_eq!(parse(b"0000  01 02\n*\n0006  03").0, [1, 2, 1, 2, 1, 2, 3]);
    }

    #[test]
    fn a_fault_is_placed_and_leaves_what_came_before() {
        for (dump, expected) in [
            ("61\nzz", "line 2, offset 1: 'z' is not a hex digit"),
            ("616", "offset 1: the last byte has one digit"),
            (
                "0000  61\n0010  62",
                "line 2, offset 1: the line gives its offset as 16",
            ),
        ] {
            assert_eq!(
                parse(dump.as_bytes()),
                (vec![0x61], Some(expected.to_owned()))
            );
        }
    }
}
