// Reads the test catalog with pgx, and prints what it returns as JSON.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// The fields are the columns of the view, in order.
type reading struct {
	OK         bool
	I16        int16
	I32        int32
	I64        int64
	U64        uint64
	F          float64
	D          float64
	Money      pgtype.Numeric
	Name       string
	Bin        []byte
	Day        time.Time
	UTC, Local time.Time
	Clock      pgtype.Time
	Zoned      string
	J          json.RawMessage
	IDs        []*int64
	Words      []string
	R          json.RawMessage
}

func requireValue[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	ctx := context.Background()
	// The connection settings come from the PG* environment variables.
	connection := requireValue(pgx.Connect(ctx, ""))
	defer connection.Close(ctx)
	encoder := json.NewEncoder(os.Stdout)

	tables := requireValue(connection.Query(ctx, "SELECT table_name FROM information_schema.tables WHERE table_schema = $1 ORDER BY 1", "public"))
	encoder.Encode(requireValue(pgx.CollectRows(tables, pgx.RowTo[string])))

	const query = "SELECT * FROM readings WHERE i64 = $1 AND utc > $2 AND i32 = ANY($3) AND bin = $4 AND money < $5 AND i16 + $6 < 0"
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec} {
		rows := requireValue(connection.Query(ctx, query, mode, int64(9007199254740993), time.Unix(0, 0), []int32{2147483647}, []byte{255, 0, 92}, 0.5, 1))
		encoder.Encode(requireValue(pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[reading])))
	}
	fmt.Println(connection.Ping(ctx) == nil)
}
