fn main() -> std::process::ExitCode {
    mqgate::cli::run()
}
