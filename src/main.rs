fn main() -> std::process::ExitCode {
    tagline_rti::cli::main()
}
