"""`--model trees`: boosted trees and a forest, on a table that the graph is turned into."""
