// The pages of a challenge. They are rendered only from API messages.
#pragma once

#include "endoeval/v1/challenge.pb.h"
#include "report/html.h"

namespace endoeval {

// The variables `name`, `title`, `facts` and `can_register`, which the index page also uses.
TemplateContext MakeChallengeFields(const v1::Challenge& challenge);

std::string RenderChallengePage(const v1::Challenge& challenge, bool is_ranking_available = true);
std::string RenderTermsPage(const v1::Challenge& challenge);

}  // namespace endoeval
