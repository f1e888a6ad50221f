// Indexes, sorts and searches random words with the standard library, until it is killed.
#include <algorithm>
#include <iostream>
#include <map>
#include <random>
#include <regex>
#include <string>
#include <vector>

static std::vector<std::string> make_words(std::mt19937 &random)
{
    std::vector<std::string> words(20000);

    for (auto &word : words)
        for (auto length = 3 + random() % 20; length > 0; length--)
            word += static_cast<char>('a' + random() % 8);
    return words;
}

int main()
{
    std::mt19937 random;
    const std::regex pattern("a[bc]+d");

    std::cout << "ready" << std::endl;
    for (volatile size_t found = 0;;) {
        auto words = make_words(random);
        std::map<std::string, size_t> counts;
        for (const auto &word : words)
            counts[word] += std::regex_search(word, pattern);
        std::sort(words.begin(), words.end());
        found = found + counts[words.front()];
    }
}
