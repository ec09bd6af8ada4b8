//! Samples by measure and contender, shown as medians with their spread.

use std::fmt;

use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    pub title: String,
    pub measures: Vec<Measure>,
}

#[derive(Serialize)]
pub struct Measure {
    /// With its unit.
    pub name: String,
    /// Ratios are to the first.
    pub series: Vec<Series>,
}

#[derive(Serialize)]
pub struct Series {
    pub contender: String,
    /// Sorted.
    pub samples: Vec<f64>,
}

impl Report {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), measures: Vec::new() }
    }

    pub fn add(&mut self, measure: &str, contender: impl fmt::Display, sample: f64) {
        let contender = contender.to_string();
        eprintln!("  {contender}: {} {measure}", figure(sample));
        let measure = find_or_add(
            &mut self.measures,
            |it| it.name == measure,
            Measure { name: measure.into(), series: Vec::new() },
        );
        let new = Series { contender: contender.clone(), samples: Vec::new() };
        let series = find_or_add(&mut measure.series, |it| it.contender == contender, new);
        series.samples.push(sample);
        series.samples.sort_by(f64::total_cmp);
    }
}

fn find_or_add<T>(items: &mut Vec<T>, is_it: impl Fn(&T) -> bool, new: T) -> &mut T {
    let index = items.iter().position(is_it).unwrap_or_else(|| {
        items.push(new);
        items.len() - 1
    });
    &mut items[index]
}

impl Series {
    pub fn median(&self) -> f64 {
        f64::midpoint(self.samples[(self.samples.len() - 1) / 2], self.samples[self.samples.len() / 2])
    }

    pub fn spread(&self) -> (f64, f64) {
        (self.samples[0], self.samples[self.samples.len() - 1])
    }
}

/// Three significant digits, or all that are before the point.
pub fn figure(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0) };
    format!("{value:.*}", decimals as usize)
}

/// A Markdown table.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "\n## {}\n\n| Measure | Contender | Median | Range | Runs | Ratio to the first |\n|---|---|---|---|---|---|",
            self.title
        )?;
        for Measure { name, series } in &self.measures {
            for one in series {
                let (median, (least, most)) = (one.median(), one.spread());
                let ratio =
                    Some(median / series[0].median()).filter(|ratio| ratio.is_finite()).map_or(String::new(), figure);
                let (median, least, most, runs) = (figure(median), figure(least), figure(most), one.samples.len());
                writeln!(f, "| {name} | {} | {median} | {least} to {most} | {runs} | {ratio} |", one.contender)?;
            }
        }
        Ok(())
    }
}
