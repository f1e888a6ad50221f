# Replaces the seconds that start each line with the local time, and capitalizes its words.
use strict;
use warnings;
use POSIX qw(strftime);

while (<>) {
    my ($seconds, $rest) = split / /, $_, 2;
    print strftime("%F %T ", localtime $seconds), join " ", map { ucfirst } split / /, $rest // "";
}
