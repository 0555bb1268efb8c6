// Unlike the system's allocator, it gives the memory of a drained backlog back.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    mqgate::cli::run()
}
