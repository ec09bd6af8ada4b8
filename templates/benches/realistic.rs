//! Times the realistic cases in this engine and in Go's.
//!
//! `cargo bench -p bursar-templates --bench realistic -- REFERENCE`, with the absolute path of the program built from
//! `reference/`. Without it only this engine is timed. Cases that call a function which Sprig lacks are left out.

#[path = "../tests/support/mod.rs"]
mod support;

use std::{hint::black_box, time::Instant};

use bursar_templates::{Engine, Renderer};
use support::reference::Reference;

const ROUNDS: u32 = 200;
/// The two take turns, and the best pass counts: noise only ever adds time.
const PASSES: usize = 15;

fn main() {
    let mut reference =
        std::env::args().skip(1).find(|argument| !argument.starts_with('-')).map(|path| Reference::start(&path));
    let (renderer, mut rows, mut left_out) = (Renderer::default(), Vec::new(), 0);
    println!("{:<16}{:>12}{:>12}{:>12}   (ns per render)", "case", "bursar", "Go, cached", "Go, parsing");
    for case in support::cases().iter().filter(|case| case.group == "realistic" && case.output_b64.is_some()) {
        if reference.as_mut().is_some_and(|reference| reference.ask(case, 0).output_b64 != case.output_b64) {
            left_out += 1;
            continue;
        }
        let (template, data, mut best) = (support::single(&case.template), case.data(), [f64::INFINITY; 3]);
        for _ in 0..PASSES {
            let start = Instant::now();
            for _ in 0..ROUNDS {
                black_box(support::target(&renderer, Engine::Go, &template, &data).expect("the case renders"));
            }
            best[0] = best[0].min(start.elapsed().as_nanos() as f64 / f64::from(ROUNDS));
            if let Some(answer) = reference.as_mut().map(|reference| reference.ask(case, ROUNDS)) {
                best = [best[0], best[1].min(answer.cached_ns), best[2].min(answer.parsing_ns)];
            }
        }
        println!("{:<16}{:>12.0}{:>12.0}{:>12.0}", case.id, best[0], best[1], best[2]);
        rows.push(best);
    }
    let total = |column: usize| rows.iter().map(|row| row[column]).sum::<f64>();
    println!(
        "{:<16}{:>12.0}{:>12.0}{:>12.0}   ({} cases, {left_out} left out)",
        "total",
        total(0),
        total(1),
        total(2),
        rows.len()
    );
    for (column, name) in [(1, "with its templates already parsed"), (2, "parsing each time, as ESO does")] {
        let mean = (rows.iter().map(|row| (row[column] / row[0]).ln()).sum::<f64>() / rows.len() as f64).exp();
        if reference.is_some() {
            println!("{:.2}x as fast as Go {name} (geometric mean {mean:.2}x)", total(column) / total(0));
        }
    }
}
