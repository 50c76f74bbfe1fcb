# What was added since the last release, by scripts/record-compatibility additions.
{}
