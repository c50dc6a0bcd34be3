//! Points in time. There is no clock here: callers pass `now` in.

use std::borrow::Cow;
use std::fmt;
use std::ops::Add;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Precise in memory, but written in whole seconds, as Kubernetes stores times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(Timestamp);

impl Time {
    /// Milliseconds since the Unix epoch, clamped to the representable range.
    #[cfg(test)]
    pub fn from_millis(millis: i64) -> Self {
        let limit = if millis < 0 { Timestamp::MIN } else { Timestamp::MAX };
        Self(Timestamp::from_millisecond(millis).unwrap_or(limit))
    }

    pub fn as_millis(self) -> i64 {
        self.0.as_millisecond()
    }

    /// What this time becomes once it has been stored.
    pub fn whole_seconds(self) -> Self {
        Timestamp::from_second(self.0.as_second()).map_or(self, Self)
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.duration_since(earlier.0).try_into().unwrap_or_default()
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp)
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.checked_add(duration).unwrap_or(Timestamp::MAX))
    }
}

impl FromStr for Time {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // jiff's range ends a day before RFC 3339's, whose last second is a common way to say "never".
        let is_last_days = text.starts_with("9999-12-30T") || text.starts_with("9999-12-31T");
        text.parse().or_else(|error| if is_last_days { Ok(Timestamp::MAX) } else { Err(error) }).map(Self)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.whole_seconds().0)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_offsets_and_fractions_but_writes_whole_utc_seconds() {
        let time: Time = "2030-01-01T02:00:00.750+02:00".parse().unwrap();
        assert_eq!(serde_json::to_value(time).unwrap(), "2030-01-01T00:00:00Z");
        assert_eq!(time.since(time.whole_seconds()), Duration::from_millis(750));
        assert!("2030-01-01".parse::<Time>().is_err());
    }

    #[test]
    fn saturates_at_both_ends() {
        let never = Time::default() + Duration::MAX;
        assert_eq!(never, Time::from_millis(i64::MAX));
        assert_eq!("9999-12-31T23:59:59Z".parse::<Time>().unwrap(), never);
        assert_eq!(Time::from_millis(i64::MIN).since(never), Duration::ZERO);
    }
}
