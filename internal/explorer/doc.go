// Package explorer has only tests. They try every sequence of events on the model, breadth first,
// from every stage of every rule that drains in the shipped examples. docs/internals.md describes it.
package explorer
