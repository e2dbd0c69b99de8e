// Package crash tests the built binary under kill -9.
package crash
