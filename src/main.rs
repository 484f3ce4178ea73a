fn main() -> std::process::ExitCode {
    rigger::main()
}
