//! A report as bars: the median of each contender, with a line for its spread.

use crate::report::{Report, figure};

const LABELS: f64 = 190.0;
const BARS: f64 = 420.0;
const LINE: usize = 22;

pub fn svg(report: &Report) -> String {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;");
    let heading = |y: usize, text: &str| format!(r#"<text x="10" y="{y}" font-weight="bold">{}</text>"#, escape(text));
    let (mut shapes, mut y) = (vec![heading(LINE, &report.title)], LINE);
    for measure in &report.measures {
        y += LINE * 3 / 2;
        shapes.push(heading(y, &measure.name));
        let longest = measure.series.iter().map(|series| series.spread().1).fold(f64::MIN_POSITIVE, f64::max);
        for (index, series) in measure.series.iter().enumerate() {
            y += LINE;
            let [median, least, most] =
                [series.median(), series.spread().0, series.spread().1].map(|value| value / longest * BARS);
            let colour = if index == 0 { "#2b7a78" } else { "#aab2bd" };
            shapes.push(format!(
                r#"<g transform="translate({LABELS} {y})"><text x="-8" text-anchor="end">{}</text><rect y="-13" width="{median:.1}" height="16" fill="{colour}"/><path d="M{least:.1} -5H{most:.1}" stroke="black"/><text x="{:.1}">{}</text></g>"#,
                escape(&series.contender),
                most + 6.0,
                figure(series.median()),
            ));
        }
    }
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>{}</svg>"#,
        LABELS + BARS + 80.0,
        y + LINE,
        shapes.join("\n"),
    )
}
