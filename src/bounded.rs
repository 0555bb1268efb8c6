//! Reads a file or a pipe that may have no end.

use std::io::{self, Read};

const MIB: u64 = 1024 * 1024;

/// All of the source. One that is too long is refused, and never cut short.
pub fn read_bounded(source: impl Read, length_max: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(length_max + 1).read_to_end(&mut bytes)? as u64 > length_max {
        let words = format!("it is larger than {} MiB", length_max / MIB);
        return Err(io::Error::other(words));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_source_is_read_whole_and_an_endless_one_is_refused() {
        let longest = read_bounded(io::repeat(7).take(MIB), MIB).unwrap();
        assert_eq!(longest, [7].repeat(MIB as usize));
        let refusal = read_bounded(io::repeat(7), MIB).unwrap_err();
        assert_eq!(refusal.to_string(), "it is larger than 1 MiB");
    }
}
