"""Log a model file to MLflow, and load it again. It needs `pip install mlflow`.

MLflow stores this script as the model's code, beside the .farm file, so nothing is pickled. It
writes to the current folder.
"""

import mlflow
import pandas as pd

import farmetric


class Farm(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        self.model = farmetric.load(context.artifacts["model"])

    def predict(self, context, model_input: pd.DataFrame, params=None):
        if hasattr(self.model, "classes_"):
            return pd.DataFrame(self.model.predict_proba(model_input), columns=self.model.classes_)
        return self.model.predict(model_input)


mlflow.models.set_model(Farm())

if __name__ == "__main__":
    from sklearn.datasets import load_wine

    X, y = load_wine(return_X_y=True, as_frame=True)
    model = farmetric.compact(farmetric.FARMClassifier(random_state=0).fit(X, y))
    farmetric.save(model, "wine.farm")

    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    with mlflow.start_run():
        mlflow.log_metric("fidelity_r2", model.fidelity_["r2"])
        logged = mlflow.pyfunc.log_model(
            name="wine",
            python_model=__file__,
            artifacts={"model": "wine.farm"},
            # farmetric is on no registry, so install it yourself wherever the model is loaded.
            pip_requirements=[f"mlflow=={mlflow.__version__}"],
        )

    loaded = mlflow.pyfunc.load_model(logged.model_uri)
    assert (loaded.predict(X).to_numpy() == model.predict_proba(X)).all()
    print(f"{logged.model_uri} answers as the model does.")
