//! Prometheus's text format, which is what Kueue serves. OpenMetrics cannot carry Kueue's names: there,
//! `kueue_finished_workloads` and `kueue_finished_workloads_total` would be one family.

use prometheus::TextEncoder;
use prometheus::proto::{self, Bucket, Counter, Gauge, Histogram, LabelPair, MetricFamily, MetricType};

use super::series::{Family, Labels, Sample};
use super::{Kind, Series};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Everything that one scrape shows.
pub struct Report {
    pub series: Series,
    pub role: Role,
}

#[derive(Clone, Copy)]
pub enum Role {
    Leader,
    Follower,
    /// Leader election is off.
    Standalone,
}

impl Report {
    pub fn into_text(self) -> prometheus::Result<String> {
        let role = match self.role {
            Role::Leader => "leader",
            Role::Follower => "follower",
            Role::Standalone => "standalone",
        };
        let mut text = String::new();
        for family in self.series.families.into_values() {
            TextEncoder.encode_utf8(&[convert(&family, role)], &mut text)?;
        }
        Ok(text)
    }
}

fn convert(&Family { metric, ref samples }: &Family, role: &str) -> MetricFamily {
    let mut samples = Vec::from_iter(samples);
    samples.sort_unstable_by_key(|(key, _)| *key);
    let series = samples.into_iter().map(|(key, sample)| {
        let labels = Labels { metric, key }.pairs().chain([("replica_role", role)]);
        let mut series = proto::Metric::from_label(labels.map(label).collect());
        set_value(&mut series, metric.kind, sample);
        series
    });
    let mut family = MetricFamily::default();
    family.set_name(metric.name.into());
    family.set_help(metric.help.into());
    family.set_field_type(match metric.kind {
        Kind::Counter => MetricType::COUNTER,
        Kind::Gauge => MetricType::GAUGE,
        Kind::Histogram(_) => MetricType::HISTOGRAM,
    });
    family.set_metric(series.collect());
    family
}

fn label((name, value): (&str, &str)) -> LabelPair {
    let mut pair = LabelPair::default();
    pair.set_name(name.into());
    pair.set_value(value.into());
    pair
}

fn set_value(series: &mut proto::Metric, kind: Kind, sample: &Sample) {
    match kind {
        Kind::Counter => {
            let mut counter = Counter::default();
            counter.set_value(sample.sum);
            series.set_counter(counter);
        }
        Kind::Gauge => {
            let mut gauge = Gauge::default();
            gauge.set_value(sample.sum);
            series.set_gauge(gauge);
        }
        Kind::Histogram(bounds) => {
            let buckets = bounds.iter().zip(&sample.counts).scan(0, |so_far, (bound, count)| {
                *so_far += count;
                let mut bucket = Bucket::default();
                bucket.set_upper_bound(*bound);
                bucket.set_cumulative_count(*so_far);
                Some(bucket)
            });
            let mut histogram = Histogram::default();
            histogram.set_bucket(buckets.collect());
            histogram.set_sample_sum(sample.sum);
            histogram.set_sample_count(sample.counts.iter().sum());
            series.set_histogram(histogram);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Key;
    use crate::metrics::{kueue, own};

    fn text(series: Series) -> String {
        Report { series, role: Role::Leader }.into_text().unwrap()
    }

    #[test]
    fn buckets_are_cumulative_include_their_bound_and_are_spelt_as_kueue_spells_them() {
        let mut series = Series::default();
        for seconds in [1.0, 1.5, 1e6] {
            series.add_for_cluster_queue(&kueue::ADMISSION_WAIT, "q", &[""], seconds);
        }
        let text = text(series);
        let labels = r#"cluster_queue="q",priority_class="",replica_role="leader""#;
        for (bound, count) in [("1", 1), ("2.5", 2), ("40960", 2), ("+Inf", 3)] {
            let line =
                format!("kueue_admission_wait_time_seconds_bucket{{{labels},le=\"{bound}\"}} {count}\n");
            assert!(text.contains(&line), "{text}");
        }
        assert!(text.contains(&format!("_sum{{{labels}}} 1000002.5\n")), "{text}");
    }

    #[test]
    fn a_label_stays_text_and_apart_from_the_next() {
        let mut series = Series::default();
        series.add(&own::FAILOVERS, &["a\"} 1\nforged{b=\"\\"], 1.0);
        series.add_for_local_queue(&kueue::FINISHED, &Key::new("c", "ab"), &[], 1.0);
        series.add_for_local_queue(&kueue::FINISHED, &Key::new("bc", "a"), &[], 1.0);
        let text = text(series);
        assert_eq!(text.lines().filter(|line| !line.starts_with('#')).count(), 3, "{text}");
        assert!(text.contains(r#"{cluster="a\"} 1\nforged{b=\"\\",replica_role="leader"} 1"#), "{text}");
    }
}
