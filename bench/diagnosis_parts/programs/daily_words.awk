# Counts a log's words, and dates every so many lines: -v every=N -v with=date|strftime.
{
    for (i = 2; i <= NF; i++)
        count[$i]++
}
NR % every == 0 {
    if (with == "date") {
        command = "date -u +%F -d @" int($1)
        command | getline day
        close(command)
    } else {
        day = strftime("%F", int($1), 1)
    }
    print day, $2
}
END {
    for (word in count)
        print word, count[word]
}
