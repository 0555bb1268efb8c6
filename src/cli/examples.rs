//! The examples that end each command's help. A test holds them to the commands' real arguments.

use clap::Command;

/// A purpose and the arguments. Each is shown for the command that it runs.
const EXAMPLES: &[(&str, &str)] = &[
    ("Write mqgate.toml, to start from", "init"),
    ("QM1 in dev mode, on loopback", "serve"),
    ("With a configuration file", "serve --config mqgate.toml"),
    (
        "A throw-away gateway for a build's tests",
        "serve --mqsc queues.mqsc -- ./mvnw verify",
    ),
    (
        "Report every mistake in a configuration",
        "check --config mqgate.toml",
    ),
    ("Try its peers too", "check --config mqgate.toml --connect"),
    (
        "Queues, routes and channels of the gateway on this machine",
        "status",
    ),
    (
        "Of another, for a script",
        "status --url https://gateway:9157 --user ops --json",
    ),
    (
        "Before a stop, give the routes a minute to empty",
        "drain --timeout 1m",
    ),
    ("Put a text message", "put DEV.QUEUE.1 hello"),
    (
        "A file, with both reports",
        "put DEV.QUEUE.1 --file order.xml --coa --cod --reply-to DEV.QUEUE.2",
    ),
    (
        "Take one message, waiting for it if need be",
        "get DEV.QUEUE.1 --wait 10s",
    ),
    ("Empty a queue", "get DEV.QUEUE.1 --all --json"),
    (
        "Look at the first five messages",
        "browse DEV.QUEUE.1 --count 5",
    ),
    (
        "Follow the messages with this correlation id",
        "trace order-17",
    ),
    (
        "List those whose reports have not come",
        "trace --unconfirmed",
    ),
    ("Explain each dead letter", "dlq list"),
    (
        "Send on those that met a full queue",
        "dlq replay --reason 2053",
    ),
    (
        "See what the route from a queue makes of a message",
        "map --config mqgate.toml ORDERS.OUT message.json",
    ),
    (
        "Define a queue on a running gateway",
        "mqsc 'DEFINE QLOCAL(ORDERS.IN)'",
    ),
    ("Read a capture", "decode session.pcap"),
    (
        "Record what clients of 127.0.0.1:1415 exchange with a queue manager",
        "record orders.scenario --to mq.example.com:1414",
    ),
    ("Empty a gateway in dev mode between tests", "reset"),
    (
        "Run scenarios, with a report for CI",
        "test orders.scenario --junit report.xml",
    ),
    ("Check a stopped gateway's data", "store verify mqgate-data"),
    (
        "Copy the data of a running gateway",
        "store backup mqgate-data backups/monday",
    ),
    (
        "Save what is intact of damaged data",
        "store salvage mqgate-data salvaged",
    ),
    (
        "Move a stopped gateway's data into a new cluster",
        "store move mqgate-data --config cluster.toml",
    ),
    (
        "Complete commands in this shell",
        "completions bash > mqgate.bash && . mqgate.bash",
    ),
];

pub(super) fn with_examples(root: Command) -> Command {
    let ending = "See `mqgate COMMAND --help` for more.";
    let first = ["serve", "put", "get", "status"].map(|name| examples_of(name).take(1));
    let text = render(first.into_iter().flatten()) + "\n\n" + ending;
    let root = root.after_help(text);
    root.mut_subcommands(|command| add(command, ""))
}

fn add(command: Command, parents: &str) -> Command {
    let path = format!("{parents}{}", command.get_name());
    let command = command.after_help(render(examples_of(&path)));
    command.mut_subcommands(|command| add(command, &format!("{path} ")))
}

fn examples_of(path: &str) -> impl Iterator<Item = &'static (&'static str, &'static str)> {
    EXAMPLES.iter().filter(move |(_, line)| {
        let rest = line.strip_prefix(path);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    })
}

fn render<'a>(examples: impl Iterator<Item = &'a (&'a str, &'a str)>) -> String {
    let shown = examples.map(|(purpose, line)| format!("\n  # {purpose}\n  mqgate {line}"));
    format!("Examples:{}", shown.collect::<String>())
}

#[cfg(test)]
mod tests {
    use crate::cli::command;

    /// As a shell splits it, up to a redirection.
    fn words(line: &str) -> Vec<&str> {
        let pieces = line.split(" > ").next().unwrap().split('\'').enumerate();
        let words = pieces.flat_map(|(index, piece)| match index % 2 {
            0 => piece.split_whitespace().collect(),
            _ => vec![piece],
        });
        words.collect()
    }

    #[test]
    fn every_command_has_examples_and_every_example_parses() {
        let mut commands = vec![command()];
        while let Some(one) = commands.pop() {
            let help = one.get_after_help().unwrap().to_string();
            let lines: Vec<&str> = help
                .lines()
                .filter(|l| l.starts_with("  mqgate "))
                .collect();
            assert!(
                !lines.is_empty(),
                "add an example for `{}` to EXAMPLES",
                one.get_name()
            );
            for line in lines {
                if let Err(error) = command().try_get_matches_from(words(line)) {
                    panic!("{line}: {error}");
                }
            }
            commands.extend(one.get_subcommands().cloned());
        }
    }
}
