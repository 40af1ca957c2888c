// Package delegate is what the core and the delegates know of each other.
package delegate
