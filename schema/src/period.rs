//! The stretch of the calendar, in UTC, over which an owner's model tokens and builds are counted.

use std::ops::Range;

use jiff::{ToSpan, tz::Offset};
use serde::Deserialize;

use crate::Timestamp;

#[derive(Clone, Copy, Debug, Default, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Period {
    Day,
    #[default]
    Month,
}

impl Period {
    pub fn around(self, moment: Timestamp) -> Range<Timestamp> {
        let moment = jiff::Timestamp::from_millisecond(moment.millis).unwrap_or_default();
        let today = Offset::UTC.to_datetime(moment).date();
        let (first, length) = match self {
            Self::Day => (today, 1.day()),
            Self::Month => (today.first_of_month(), 1.month()),
        };
        let midnight = |day: jiff::civil::Date| Timestamp {
            millis: Offset::UTC.to_timestamp(day.into()).map_or(i64::MAX, |it| it.as_millisecond()),
        };
        midnight(first)..midnight(first.saturating_add(length))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_runs_from_midnight_to_midnight_in_utc() {
        for (period, moment, first, next) in [
            (Period::Day, "2028-02-28T23:59:59.999Z", "2028-02-28", "2028-02-29"),
            (Period::Day, "2028-03-01T00:30:00+01:00", "2028-02-29", "2028-03-01"),
            (Period::Month, "2027-12-31T12:00:00Z", "2027-12-01", "2028-01-01"),
            (Period::Month, "2028-01-01T00:00:00Z", "2028-01-01", "2028-02-01"),
        ] {
            let midnight = |day| format!("{day}T00:00:00Z").parse::<Timestamp>().unwrap();
            assert_eq!(period.around(moment.parse().unwrap()), midnight(first)..midnight(next), "{moment}");
        }
    }
}
