// Reads the test catalog with the JDBC driver, and prints one tab-separated line for each result.
import module java.sql;

static final String TABLE = "stream_air_view_readings";

void printLine(String label, List<?> values) {
  IO.println(label + "\t" + values.stream().map(String::valueOf).collect(Collectors.joining("\t")));
}

void printColumn(String label, ResultSet rows, String column) throws SQLException {
  var values = new ArrayList<String>();
  while (rows.next()) values.add(rows.getString(column));
  printLine(label, values);
}

Object readValue(ResultSet row, int column) throws SQLException {
  return switch (row.getMetaData().getColumnTypeName(column)) {
    case "bytea" -> HexFormat.of().formatHex(row.getBytes(column));
    case "timestamptz" -> row.getObject(column, OffsetDateTime.class);
    case "timestamp" -> row.getObject(column, LocalDateTime.class);
    case "time" -> row.getObject(column, LocalTime.class);
    case "timetz" -> row.getObject(column, OffsetTime.class);
    case "_int8", "_text" -> Arrays.asList((Object[]) row.getArray(column).getArray());
    default -> row.getObject(column);
  };
}

void main() throws SQLException {
  var url = "jdbc:postgresql://localhost:" + System.getenv("PGPORT") + "/default?sslmode=require";
  try (var connection = DriverManager.getConnection(url, "ana", System.getenv("PGPASSWORD"))) {
    var metadata = connection.getMetaData();
    printColumn("catalogs", metadata.getCatalogs(), "TABLE_CAT");
    printColumn("schemas", metadata.getSchemas(), "TABLE_SCHEM");
    printColumn("tables", metadata.getTables(null, "public", "%", new String[] {"TABLE"}), "TABLE_NAME");
    printColumn("columns", metadata.getColumns(null, "public", TABLE, "%"), "COLUMN_NAME");
    printColumn("types", metadata.getColumns(null, "public", TABLE, "%"), "TYPE_NAME");
    printColumn("primaryKeys", metadata.getPrimaryKeys(null, "public", TABLE), "COLUMN_NAME");
    printColumn("foreignKeys", metadata.getImportedKeys(null, "public", TABLE), "FKCOLUMN_NAME");
    printColumn("indexes", metadata.getIndexInfo(null, "public", TABLE, false, true), "INDEX_NAME");

    var statement = connection.prepareStatement("SELECT * FROM " + TABLE + " WHERE i64 = ? AND money = ? AND utc > ? AND day = ?");
    statement.setLong(1, 9007199254740993L);
    statement.setBigDecimal(2, new BigDecimal("-12345678901234567890123456789.000000089"));
    statement.setTimestamp(3, new java.sql.Timestamp(0));
    statement.setObject(4, LocalDate.of(2024, 2, 29));
    // From its sixth run on, the driver uses a named statement and the binary format.
    for (int run = 1; run <= 7; run++) {
      var row = statement.executeQuery();
      row.next();
      var values = new ArrayList<>();
      for (int column = 1; column <= row.getMetaData().getColumnCount(); column++) values.add(readValue(row, column));
      if (run == 1 || run == 7) printLine(run == 1 ? "text" : "binary", values);
    }

    connection.setAutoCommit(false);
    var paged = connection.createStatement();
    paged.setFetchSize(2);
    printColumn("paged", paged.executeQuery("SELECT * FROM range(5)"), "range");
    connection.commit();
  }
}
