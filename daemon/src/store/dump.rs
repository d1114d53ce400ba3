//! Every row of every table, in a form that either database takes back. Tables and columns are whatever the
//! database has, so a dump needs no migration first, and a new table needs no code here.

use anteroom_schema::{Code, Error, Result};
use futures_util::{Stream, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sqlx::{
    Any, AnyConnection, AssertSqlSafe, Column, ConnectOptions, Connection, Executor, Row, Transaction,
    any::AnyRow,
};

use super::{
    Claim, Database,
    failure::failure,
    format::{READ_FORMAT, migrate, refuse_newer},
};

/// The database at one moment, however long it is read.
pub struct Dump {
    connection: AnyConnection,
    pub format: i64,
    pub tables: Vec<String>,
}

/// A table's name, and the columns that are not null.
#[derive(Serialize, Deserialize)]
pub struct DumpedRow(pub String, pub Map<String, Value>);

/// Rows that are in an empty database, and not yet committed.
pub struct Loaded<'a>(Transaction<'a, Any>);

impl Database {
    /// `None` if it has no tables. It takes no lock, so a daemon can work on.
    pub async fn dump(&self) -> Result<Option<Dump>> {
        let mut connection = self.options.connect().await.map_err(|cause| self.unusable(cause))?;
        let begin =
            if self.is_shared() { "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" } else { "BEGIN" };
        connection.execute(begin).await.map_err(failure)?;
        let tables = self.tables(&mut connection).await?;
        if tables.is_empty() {
            return Ok(None);
        }
        let format = sqlx::query_scalar(READ_FORMAT).fetch_one(&mut connection).await.map_err(failure)?;
        refuse_newer("the database", format)?;
        Ok(Some(Dump { connection, format, tables }))
    }

    pub async fn check_empty(&self) -> Result<()> {
        self.dump().await?.map_or(Ok(()), |_| Err(self.not_empty()))
    }

    pub async fn claim_empty(&self) -> Result<Claim> {
        if let Some(mut claim) = self.claim().await?
            && self.tables(&mut claim.0).await?.is_empty()
        {
            return Ok(claim);
        }
        Err(self.not_empty())
    }

    /// Makes the tables as `format` had them. The daemon migrates them when it starts.
    pub async fn load<'a>(
        &self,
        claim: &'a mut Claim,
        format: i64,
        rows: impl Iterator<Item = Result<DumpedRow>>,
    ) -> Result<Loaded<'a>> {
        let mut transaction = claim.0.begin().await.map_err(failure)?;
        migrate(&mut transaction, format).await?;
        for table in self.tables(&mut transaction).await? {
            let clear = AssertSqlSafe(format!("DELETE FROM {}", quoted(&table)));
            transaction.execute(clear).await.map_err(failure)?;
        }
        for row in rows {
            let DumpedRow(table, values) = row?;
            let columns = Vec::from_iter(values.keys().map(|column| quoted(column))).join(", ");
            let places = Vec::from_iter((1..=values.len()).map(|place| format!("${place}"))).join(", ");
            let insert = format!("INSERT INTO {} ({columns}) VALUES ({places})", quoted(&table));
            let insert =
                values.into_values().fold(sqlx::query(AssertSqlSafe(insert)), |insert, value| match value {
                    Value::String(text) => insert.bind(text),
                    number => insert.bind(number.as_i64()),
                });
            insert.execute(&mut *transaction).await.map_err(failure)?;
        }
        Ok(Loaded(transaction))
    }

    fn not_empty(&self) -> Error {
        let hint = "Nothing was changed. Restore into a new folder; on PostgreSQL, name an empty database or \
                    schema in ANTEROOM_DATABASE_URL.";
        Error::new(Code::InUse, format!("{self} is not empty"), hint)
    }

    async fn tables(&self, connection: &mut AnyConnection) -> Result<Vec<String>> {
        let select = match self.is_shared() {
            true => "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()",
            false => "SELECT name FROM sqlite_master WHERE type = 'table'",
        };
        let mut tables: Vec<String> =
            sqlx::query_scalar(select).fetch_all(connection).await.map_err(failure)?;
        tables.retain(|table| !table.starts_with("_sqlx") && !table.starts_with("sqlite_"));
        Ok(tables)
    }
}

impl Dump {
    pub fn rows<'a>(&'a mut self, table: &'a str) -> impl Stream<Item = Result<DumpedRow>> + 'a {
        let select = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {}", quoted(table))));
        select.fetch(&mut self.connection).map(move |row| {
            row.and_then(|row| values(&row)).map(|values| DumpedRow(table.into(), values)).map_err(failure)
        })
    }
}

impl Loaded<'_> {
    pub async fn commit(self) -> Result<()> {
        self.0.commit().await.map_err(failure)
    }
}

fn values(row: &AnyRow) -> sqlx::Result<Map<String, Value>> {
    let mut values = Map::new();
    for column in row.columns() {
        let value = match row.try_get::<Option<i64>, _>(column.ordinal()) {
            Ok(number) => number.map(Value::from),
            Err(_) => Some(row.try_get::<String, _>(column.ordinal())?.into()),
        };
        values.extend(value.map(|value| (column.name().into(), value)));
    }
    Ok(values)
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
