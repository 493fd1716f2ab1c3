//! Runs `main` of a module in the interpreter that `equiv` uses.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("usage: interpret F.ll")?;
    let module: vplanck::ir::Module = std::fs::read_to_string(path)?.parse()?;
    println!("{:?}", vplanck::run::interpret(&module, "main", &[], u64::MAX)?);
    Ok(())
}
