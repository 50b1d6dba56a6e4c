"""The data types and utilities that every stage of the pipeline shares."""
