fn main() -> std::process::ExitCode {
    multikueue_hub::main()
}
