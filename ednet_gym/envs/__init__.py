"""The single and the vector environment, which every suite shares."""
