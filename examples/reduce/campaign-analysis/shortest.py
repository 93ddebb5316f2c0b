from scipy import stats

stats.beta.ppf(0.99, 2e11, 1.5e13)
