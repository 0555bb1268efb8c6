//! Parsers and encoders for the formats that mqgate speaks. No I/O and no broker types.

pub mod mqsc;
