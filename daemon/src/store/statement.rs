//! SQL with its parameters, held as a value so that a transition can gather its writes and commit them as one.

use std::fmt::{Display, Write};

use serde::Serialize;
use sqlx::{Any, AnyConnection, AssertSqlSafe, any::AnyArguments, query::Query};

/// Its text is made of `&'static str` alone, so no caller's text can become SQL.
#[derive(Clone)]
#[must_use = "a statement does nothing until it is committed"]
pub struct Statement {
    sql: String,
    parameters: Vec<Parameter>,
}

#[derive(Clone)]
pub(super) enum Parameter {
    Text(Option<String>),
    Number(i64),
    Seq,
}

impl Statement {
    pub(super) fn new(sql: &'static str) -> Self {
        Self { sql: sql.into(), parameters: Vec::new() }
    }

    /// Saves a row of a table whose columns are `id`, `seq`, one `parent` and `record`.
    pub(super) fn upsert(
        table: &'static str,
        parent_column: &'static str,
        id: impl Display,
        parent: impl Display,
        record: &impl Serialize,
    ) -> Self {
        let insert = Self::new("INSERT INTO").then(table).then("(id, seq,").then(parent_column).then(
            ", record) VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE SET record = excluded.record",
        );
        insert.text(id).seq().text(parent).record(record)
    }

    pub(super) fn text(self, value: impl Display) -> Self {
        self.nullable(Some(value))
    }

    pub(super) fn nullable(self, value: Option<impl Display>) -> Self {
        self.bind(Parameter::Text(value.map(|value| value.to_string())))
    }

    pub(super) fn number(self, value: i64) -> Self {
        self.bind(Parameter::Number(value))
    }

    pub(super) fn record(self, value: &impl Serialize) -> Self {
        self.text(serde_json::to_string(value).expect("records have string map keys"))
    }

    /// Binds the row's place in commit order.
    pub(super) fn seq(self) -> Self {
        self.bind(Parameter::Seq)
    }

    /// Adds `AND <comparison> <value>` if there is a value.
    pub(super) fn and(self, comparison: &'static str, value: Option<impl Into<Parameter>>) -> Self {
        match value {
            Some(value) => self.then("AND").then(comparison).placeholder(value.into()),
            None => self,
        }
    }

    /// Adds `AND <column> IN (<values>)` if there is a list. An empty one matches nothing.
    pub(super) fn and_among(self, column: &'static str, values: Option<&[impl Display]>) -> Self {
        let Some(values) = values else { return self };
        let Some((first, rest)) = values.split_first() else { return self.then("AND FALSE") };
        let list = self.then("AND").then(column).then("IN (").placeholder(first.into());
        rest.iter().fold(list, |list, value| list.then(",").placeholder(value.into())).then(")")
    }

    pub(super) fn limit(self, rows: i64) -> Self {
        self.then("LIMIT").placeholder(rows.into())
    }

    pub(super) fn then(mut self, sql: &'static str) -> Self {
        self.sql.extend([" ", sql]);
        self
    }

    /// Gives it its place in commit order.
    pub(super) fn at(mut self, seq: i64) -> Self {
        let places = self.parameters.iter_mut().filter(|parameter| matches!(parameter, Parameter::Seq));
        places.for_each(|place| *place = Parameter::Number(seq));
        self
    }

    /// Both as one script, which only SQLite takes. The second's parameters are numbered on from the first's.
    pub(super) fn before(mut self, next: Self) -> Self {
        let mut parts = next.sql.split('$');
        self.sql.extend(["; "].into_iter().chain(parts.next()));
        for part in parts {
            let rest = part.trim_start_matches(|it: char| it.is_ascii_digit());
            let number: usize = part[..part.len() - rest.len()].parse().expect("a `$` starts a parameter");
            let _ = write!(self.sql, "${}{rest}", self.parameters.len() + number);
        }
        self.parameters.extend(next.parameters);
        self
    }

    /// One with no parameter goes as plain text, which a server need not prepare.
    pub(super) async fn execute(self, connection: &mut AnyConnection) -> sqlx::Result<()> {
        match self.parameters.is_empty() {
            true => sqlx::raw_sql(AssertSqlSafe(self.sql)).execute(connection).await.map(drop),
            false => self.query().execute(connection).await.map(drop),
        }
    }

    pub(super) fn query(self) -> Query<'static, Any, AnyArguments> {
        let query = sqlx::query(AssertSqlSafe(self.sql));
        self.parameters.into_iter().fold(query, |query, parameter| match parameter {
            // PostgreSQL's text cannot hold a NUL. Records spell it out as JSON, so only a search can bring one.
            Parameter::Text(Some(text)) if text.contains('\0') => query.bind(text.replace('\0', "\u{fffd}")),
            Parameter::Text(text) => query.bind(text),
            Parameter::Number(number) => query.bind(number),
            Parameter::Seq => unreachable!("the writer gives each statement its place"),
        })
    }

    fn placeholder(mut self, parameter: Parameter) -> Self {
        let _ = write!(self.sql, " ${}", self.parameters.len() + 1);
        self.bind(parameter)
    }

    fn bind(mut self, parameter: Parameter) -> Self {
        self.parameters.push(parameter);
        self
    }
}

impl From<i64> for Parameter {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl<T: Display> From<&T> for Parameter {
    fn from(value: &T) -> Self {
        Self::Text(Some(value.to_string()))
    }
}
