// Formats a challenge's overall ranking, for the terminal, the exports and the pages.
#pragma once

#include "endoeval/v1/challenge.pb.h"
#include "report/text_table.h"

namespace endoeval {

// Returns, for example, "PSNR" or "the mean of the ranks on PSNR and SSIM".
std::string DescribeRanking(const v1::Benchmark& benchmark);

Cell MakeMeanRankCell(double mean_rank);

// Returns "Overall ranking" or "Final ranking".
std::string FormatOverallTitle(const v1::Challenge& challenge);
TextTable MakeOverallTable(const v1::Challenge& challenge);

// `format` is one of ListTableFormats().
std::string FormatChallenge(const std::string& format, const v1::Challenge& challenge);

}  // namespace endoeval
