# The UCI Heart Disease data (Janosi, Steinbrunn, Pfisterer, Detrano): four hospitals, with their own routines.
# This split of the columns was chosen knowing how those hospitals differ.
nodes:
  e: {columns: [hospital]}
  y: {columns: [disease]}
  patient: {columns: [age, sex]}
  symptoms: {columns: [cp, thalach, exang, oldpeak]}
  workup: {columns: [trestbps, chol, fbs, restecg, slope, ca, thal], atomic: true}
edges:
  - patient -> y -> symptoms
  - patient -> symptoms
  - y -> workup
  - e -> workup   # each hospital decides what it measures and records
  - e <-> y       # and sees its own mix of the sick and the well
